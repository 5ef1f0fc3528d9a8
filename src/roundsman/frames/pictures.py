"""Picture files to upright samples.

Pillow reads every header and most formats. OpenCV decodes plain JPEG, where it is quicker, and 16-bit colour, which
Pillow would cut to 8 bits.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from roundsman.limits import MAX_PIXELS, MAX_THERMAL_PIXELS

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP")
SUFFIXES = frozenset({".bmp", ".dib", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

# Pillow's own guard is lower than a strip's size; `check_size` takes its place for all that is decoded here.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a failure is reported once, by the caller
warnings.filterwarnings("ignore", module=r"PIL\.")  # likewise
# 64-bit floats, which NumPy and MATLAB save by default: Pillow can unpack them, but does not list them.
TiffImagePlugin.OPEN_INFO.setdefault((b"II", 1, (3,), 1, (64,), ()), ("F", "F;64F"))

PNG_BIT_DEPTH_AT = 24
WHITE_IS_ZERO = 0
DECODING_BYTES_A_PIXEL = 9  # a progressive JPEG in colour: its coefficients, and the picture
TOO_LARGE = f"it is over the limit of {MAX_PIXELS // 10**6} million pixels"
NO_MEMORY = "it is too large for this machine's memory"


class DecodeError(Exception):
    """Carries the cause; the caller knows the file."""


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DecodeError(f"at {width} x {height} {TOO_LARGE}")
    if width * height == 0:
        raise DecodeError("the picture has no pixels")


def check_thermal_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_THERMAL_PIXELS:
        raise DecodeError(f"a thermal frame has from 1 to {MAX_THERMAL_PIXELS:,} pixels; this has {width} x {height}")


def decode_picture(data: bytes) -> Iterator[tuple[NDArray[Any], float | None]]:
    """Yield the samples of each page or frame, with its time if the file is an animation."""
    if not data:
        raise DecodeError("the file is empty")
    pixels = 0
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            pixels = image.width * image.height
            yield from _pages(image, data)
    except DecodeError:
        raise
    except UnidentifiedImageError as error:
        raise DecodeError("not a JPEG, PNG, BMP, TIFF, WebP or GIF picture, or its header is damaged") from error
    except Image.DecompressionBombError as error:
        raise DecodeError(TOO_LARGE) from error
    except MemoryError:
        raise DecodeError(NO_MEMORY) from None
    except Exception as error:  # Pillow's parsers raise nearly every built-in error on damaged input
        # OpenCV and the codecs report a lack of memory in the same ways as damage.
        raise DecodeError("the picture is cut off or damaged" if _fits_in_memory(pixels) else NO_MEMORY) from error


def _fits_in_memory(pixels: int) -> bool:
    try:
        np.empty(pixels * DECODING_BYTES_A_PIXEL, np.uint8)
    except MemoryError:
        return False
    return True


def _pages(image: Image.Image, data: bytes) -> Iterator[tuple[NDArray[Any], float | None]]:
    if image.format in ("JPEG", "MPO"):  # a phone's further pictures in one JPEG are previews and depth maps
        check_size(*image.size)
        plain = image.mode in ("L", "RGB")
        flags = cv2.IMREAD_GRAYSCALE if image.mode == "L" else cv2.IMREAD_COLOR_RGB
        yield _with_opencv(data, flags) if plain else samples_of(image), None
        return
    animated = image.format != "TIFF" and getattr(image, "is_animated", False)
    time_s = 0.0
    for number, page in enumerate(ImageSequence.Iterator(image)):
        tags = getattr(page, "tag_v2", {})
        if number and tags.get(ExifTags.Base.NewSubfileType, 0) & 1:  # a thumbnail of another page
            continue
        (check_thermal_size if page.mode == "F" else check_size)(*page.size)
        depth = data[PNG_BIT_DEPTH_AT] if image.format == "PNG" else max(tags.get(ExifTags.Base.BitsPerSample, (8,)))
        if depth == 16 and page.mode in ("RGB", "RGBA", "LA"):
            yield _with_opencv(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH, number), None
        else:
            yield samples_of(page), time_s if animated else None
        time_s += (page.info.get("duration") or 100) / 1000  # browsers, too, show a frame of no duration for 0.1 s


def _with_opencv(data: bytes, flags: int, page: int = 0) -> NDArray[Any]:
    buffer = np.frombuffer(data, np.uint8)
    samples = cv2.imdecodemulti(buffer, flags, range=(page, page + 1))[1][0] if page else cv2.imdecode(buffer, flags)
    if samples is None:
        raise ValueError("OpenCV gave no picture")
    return samples


def samples_of(image: Image.Image) -> NDArray[Any]:
    """A Pillow image as upright grey or RGB samples. What is transparent shows white, as in a viewer."""
    image.load()
    tags = getattr(image, "tag_v2", {})
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):
        counts = np.asarray(image)
        if counts.min() < 0 or counts.max() >= 2**16:
            raise DecodeError("it holds negative or 32-bit numbers; save it as an 8- or 16-bit picture")
        if tags.get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO:  # Pillow turns only 8-bit ones
            counts = 2**16 - 1 - counts
        return counts.astype(np.uint16, copy=False)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def to_jpeg(pixels: NDArray[Any], quality: int = 85) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def exif_orientation(file: Path | io.BytesIO) -> int:
    with suppress(Exception), Image.open(file, formats=FORMATS) as image:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1  # whatever is wrong with the file is reported when it is decoded


def upright(samples: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Samples turned as an EXIF orientation asks."""
    turned = samples.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else samples
    return turned[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
