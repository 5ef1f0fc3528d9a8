import json
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundsman.errors import UnreadableError
from roundsman.frames import read_frame

FLOATS = struct.pack("<6f", 20, 21, 22, -5, float("nan"), 300.5)


def answer(matrix=FLOATS, *, lengths=True, **changes):
    """Written out here, and in another order than the simulator's."""
    about = {"jpegPicWidth": 3, "jpegPicHeight": 2, "p2pDataLen": len(matrix), "temperatureDataLength": 4} | changes
    description = json.dumps({"JpegPictureWithAppendData": about}).encode()
    parts = {
        b"application/octet-stream": matrix,
        b"image/pjpeg": b"\xff\xd8",
        b'application/json; charset="UTF-8"': description,
    }
    body = b""
    for kind, content in parts.items():
        length = b"Content-Length: %d\r\n" % len(content) * lengths
        body += b"--MIME_b\r\nContent-Disposition: form-data;\r\nContent-Type: %s\r\n%s\r\n%s\r\n" % (
            kind,
            length,
            content,
        )
    return body + b"--MIME_b--\r\n"


@pytest.mark.parametrize("lengths", [True, False])
def test_floats_are_celsius_row_by_row(lengths):
    np.testing.assert_array_equal(
        read_frame(answer(lengths=lengths)).thermal.celsius, [[20, 21, 22], [-5, np.nan, 300.5]]
    )


def test_counts_take_scale_and_offset():
    data = answer(struct.pack("<6H", *[6400] * 5, 0x0A0D), temperatureDataLength=2, scale=64, offset=200)
    np.testing.assert_allclose(read_frame(data).thermal.celsius[1], [26.85, 26.85, 2573 / 64 - 73.15], atol=1e-4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (answer(isFreezedata=True), "frozen"),
        (answer(FLOATS[:-4]), "take 24 bytes"),
        (answer(p2pDataLen=20), "stated 20"),
        (answer(FLOATS[:12], temperatureDataLength=2), "damaged"),
        (answer(FLOATS[:12], temperatureDataLength=2, scale=0, offset=0), "damaged"),
        (answer(jpegPicWidth=-3, jpegPicHeight=-2), "damaged"),
        (answer(jpegPicWidth=10**9), "a thermal frame has from"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_doubtful_temperatures_are_refused(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_frame(data)


@given(st.integers(0, len(answer())), st.integers(0, 30), st.binary(max_size=4))
def test_damage_gives_a_reason_or_a_whole_frame(at, lost, put):
    with suppress(UnreadableError):
        assert read_frame(answer()[:at] + put + answer()[at + lost :]).size == (3, 2)
