"""When a picture was taken, as its EXIF says."""

import io
import re
from contextlib import suppress
from datetime import datetime

from PIL import ExifTags, Image

from roundsman.frames.pictures import FORMATS
from roundsman.result import is_capture_time

TAGS = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.SubsecTimeOriginal, ExifTags.Base.OffsetTimeOriginal)
DATE_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d:\d\d:\d\d)")  # the standard has colons; some cameras do not


def capture_time(data: bytes) -> datetime | None:
    """With no time zone unless the file gives one. Only the header is read, and a damaged one gives None."""
    with suppress(Exception), Image.open(io.BytesIO(data), formats=FORMATS) as image:
        if image.format != "TIFF" and "exif" not in image.info:  # to look further, Pillow would decode a PNG
            return None
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        when, fraction, offset = (str(tags.get(tag, "")).strip("\0 ") for tag in TAGS)
        if found := DATE_TIME.match(when):
            fraction = fraction if fraction.isdigit() else "0"
            offset = offset if re.fullmatch(r"[-+]\d\d:\d\d", offset) else ""
            taken_at = datetime.fromisoformat(f"{found[1]}-{found[2]}-{found[3]}T{found[4]}.{fraction}{offset}")
            return taken_at if is_capture_time(taken_at) else None
    return None
