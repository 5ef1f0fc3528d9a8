"""Telling when a camera answers a trigger with a picture that cannot be of that part."""

from collections.abc import Iterable


class Repeats:
    """For one camera. Pictures are known by `Frame.checksum`, and times are on the monotonic clock."""

    def __init__(self, frozen_after_s: float) -> None:
        self._frozen_after_s = frozen_after_s
        self._shown: tuple[int, float] | None = None  # the camera's latest picture, and since when it has given that
        self._used: dict[str, tuple[int, str | None]] = {}  # each point's last part: its picture and its serial

    def see(self, checksum: int, now: float) -> None:
        if self._shown is None or self._shown[0] != checksum:
            self._shown = checksum, now

    def is_old(self, checksum: int, now: float, points: Iterable[str], serial: str | None) -> bool:
        """Whether it has stood for another part already, or has been the camera's picture for `frozen_after`."""
        if self._shown and self._shown[0] == checksum and now - self._shown[1] >= self._frozen_after_s:
            return True
        used = (self._used[name] for name in points if name in self._used)
        return any(checksum == before and (serial is None or serial != its) for before, its in used)

    def use(self, checksum: int, points: Iterable[str], serial: str | None) -> None:
        self._used |= dict.fromkeys(points, (checksum, serial))
