import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from roundsman.errors import UnreadableError
from roundsman.frames import read_frame, read_frames

COLOURS = np.array(
    [[(250, 10, 10), (10, 250, 10), (10, 10, 250)], [(250, 250, 10), (10, 10, 10), (128, 128, 128)]], np.uint8
)
CARD = COLOURS.repeat(32, axis=0).repeat(32, axis=1)
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF"]

# How each EXIF orientation stores an upright picture.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(np.ascontiguousarray(image)) if isinstance(image, np.ndarray) else image).save(
        buffer, kind, **options
    )
    return buffer.getvalue()


def assert_is_card(frame):
    assert frame.size == (96, 64)
    np.testing.assert_allclose(frame.rgb[16::32, 16::32].astype(int), COLOURS, atol=12)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format(kind):
    assert_is_card(read_frame(saved(CARD, kind)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(STORED[orientation](CARD), kind, exif=exif)
    assert_is_card(read_frame(data))
    assert_is_card(read_frame(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize(
    ("mode", "kind"), [("P", "PNG"), ("RGBA", "PNG"), ("RGBA", "TIFF"), ("CMYK", "JPEG"), ("CMYK", "TIFF")]
)
def test_colour_modes(mode, kind):
    assert_is_card(read_frame(saved(Image.fromarray(CARD).convert(mode, palette=Image.Palette.ADAPTIVE), kind)))


@pytest.mark.parametrize(("mode", "kind"), [("L", "JPEG"), ("L", "BMP"), ("LA", "PNG"), ("1", "TIFF")])
def test_grey_modes(mode, kind):
    halves = Image.fromarray(np.array([[0, 255]], np.uint8).repeat(32, axis=0).repeat(32, axis=1)).convert(mode)
    assert read_frame(saved(halves, kind)).grey[16, 16::32].tolist() == [0, 255]


def test_transparent_shows_white():
    assert read_frame(saved(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG")).rgb.min() == 255


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("colour", [False, True])
def test_deep_pictures_keep_their_levels(suffix, bits, colour):
    card = CARD if colour else CARD[..., 1]
    counts = np.rint(card / 255 * (2**bits - 1)).astype(np.uint16)
    frame = read_frame(cv2.imencode(suffix, counts[..., ::-1] if colour else counts)[1].tobytes())
    assert frame.bits == bits
    np.testing.assert_array_equal(frame.pixels, card)


def test_big_endian_tiff():
    counts = np.array([[0, 2048, 4095]], ">u2")
    assert read_frame(saved(Image.frombytes("I;16B", (3, 1), counts.tobytes()), "TIFF")).pixels.tolist() == [
        [0, 128, 255]
    ]


def test_a_dark_picture_stays_dark_at_the_cameras_depth():
    dark = read_frame(np.full((16, 16), 800, np.uint16))
    assert dark.at_depth(12).pixels.max() == 50
    assert read_frame(np.full((16, 16), 32896, np.uint16)).at_depth(12).pixels.max() == 128


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "WEBP"])
def test_pages_and_animations(kind):
    first, *rest = (Image.new("RGB", (20, 10), (level,) * 3) for level in (40, 120, 200))
    frames = list(read_frames(saved(first, kind, save_all=True, append_images=rest, duration=500, lossless=True)))
    assert [(frame.index, frame.grey[0, 0]) for frame in frames] == [(0, 40), (1, 120), (2, 200)]
    assert [frame.time_s for frame in frames] == ([None] * 3 if kind == "TIFF" else [0, 0.5, 1])


def test_pages_of_16_bit_colour(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [np.full((8, 8, 3), level, np.uint16) for level in (2100, 4095)])
    assert [frame.counts.max() for frame in read_frames(tmp_path / "a.tif")] == [2100, 4095]


def test_a_phones_second_picture_is_not_a_frame():
    data = saved(Image.fromarray(CARD), "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    (frame,) = read_frames(data)
    assert_is_card(frame)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_off_picture_is_refused(kind):
    data = saved(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), kind)
    with pytest.raises(UnreadableError, match="damaged"):
        read_frame(data[: len(data) * 2 // 3])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [20_000, 90_000])
def test_a_picture_past_the_limit_is_refused_from_its_header(side):
    data = bytearray(saved(CARD, "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UnreadableError, match="limit of 250 million pixels"):
        read_frame(bytes(data))


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (b"", "empty"),
        (b"name,value\n1,2\n", "not a JPEG"),
        (saved(np.full((4, 4), -1, np.int32), "TIFF"), "negative"),
        (np.ones((4, 4, 3)), "got float64"),
        (np.ones((0, 4), np.uint8), "no pixels"),
        ("nowhere.png", "nowhere.png: cannot be read"),
    ],
    ids=range(6),
)
def test_what_is_no_picture(picture, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_frame(picture)


@given(st.sampled_from(FORMATS), st.integers(0, 400), st.binary(min_size=1, max_size=2))
def test_damage_gives_a_picture_or_a_clear_error(kind, place, junk):
    data = bytearray(saved(CARD, kind))
    data[place : place + len(junk)] = junk
    try:
        outcome = read_frame(bytes(data)).pixels.dtype
    except UnreadableError as error:
        outcome = error.source
    assert outcome in (np.uint8, "<bytes>")
