"""Noticing that an H.264 stream has lost a frame.

FFmpeg reports that for H.265. For H.264 it carries on in silence, and what moved stays smeared until the next keyframe.
"""

import re

HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})
_UNIT = re.compile(b"\0\0\1")


class _Bits:
    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        """Raises ValueError past the end."""
        self._left -= count
        return self._value >> self._left & (1 << count) - 1

    def golomb(self) -> int:
        zeros = 0
        while not self.take(1):
            zeros += 1
        return (1 << zeros) - 1 + self.take(zeros)


class FrameCounter:
    """Follows `frame_num`, which goes up by one after each frame that others refer to."""

    def __init__(self) -> None:
        self._bits, self._planes_apart = 0, False
        self._last: int | None = None

    def follows(self, packet: bytes) -> bool:
        """False if a frame is missing before this packet. Give it the stream's header first."""
        try:
            for unit in _UNIT.finditer(packet):
                head = packet[unit.end() : unit.end() + 600]
                if (kind := head[0] & 31) == 7:
                    self._read_parameters(_Bits(head[1:]))
                elif kind in (1, 5) and self._bits:
                    return self._read_slice(_Bits(head[1:24]), is_key=kind == 5, is_referred_to=head[0] >= 32)
        except (ValueError, IndexError):
            return False
        return True

    def _read_slice(self, bits: _Bits, *, is_key: bool, is_referred_to: bool) -> bool:
        for _ in range(3):  # the first macroblock, the slice's type, the picture parameters
            bits.golomb()
        bits.take(2 * self._planes_apart)
        count, last = bits.take(self._bits), self._last
        if is_referred_to:
            self._last = count
        return is_key or last is None or (count - last) % 2**self._bits <= 1

    def _read_parameters(self, bits: _Bits) -> None:
        profile = bits.take(24) >> 16
        bits.golomb()
        if profile in HIGH_PROFILES:
            full_chroma = bits.golomb() == 3
            self._planes_apart = full_chroma and bool(bits.take(1))
            bits.golomb(), bits.golomb(), bits.take(1)  # the depths, and lossless coding
            for table in range((12 if full_chroma else 8) * bits.take(1)):  # scaling lists, which end at a zero
                scale, left = 8, (16 if table < 6 else 64) * bits.take(1)
                while left and scale:
                    code = bits.golomb()
                    scale, left = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256, left - 1
        self._bits = min(16, bits.golomb() + 4)
