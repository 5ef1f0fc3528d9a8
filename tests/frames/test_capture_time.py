import io
from datetime import datetime

import pytest
from PIL import ExifTags, Image

from roundsman.errors import UnreadableError
from roundsman.frames import read_frame, read_frames, read_only_frame
from roundsman.result import Result, Verdict
from tests.frames.thermal.test_flir import fff


def photo(kind="JPEG", **tags):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: text for name, text in tags.items()}
    Image.new("RGB", (16, 16)).save(file, kind, exif=exif.tobytes())
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("when", "more", "shown"),
    [
        ("2026:03:01 08:00:05", {}, "2026-03-01T08:00:05.000"),
        ("2026-03-01 08:00:05", {"OffsetTimeOriginal": "   :  "}, "2026-03-01T08:00:05.000"),
        ("2026:03:01 08:00:05", {"OffsetTimeOriginal": "+00:00"}, "2026-03-01T08:00:05.000Z"),
        (
            "2026:03:01 08:00:05",
            {"SubsecTimeOriginal": "25", "OffsetTimeOriginal": "+08:00"},
            "2026-03-01T08:00:05.250+08:00",
        ),
        ("0000:00:00 00:00:00", {}, None),
        ("1970:01:01 00:00:12", {}, None),
        ("    :  :     :  :  ", {}, None),
    ],
)
def test_exif_says_when_a_picture_was_taken(kind, when, more, shown):
    result = Result(Verdict.PASS, taken_at=read_frame(photo(kind, DateTimeOriginal=when, **more)).taken_at)
    assert result.to_dict().get("taken_at") == shown
    assert Result.from_dict(result.to_dict()) == result


def test_each_flir_frame_has_its_own_time():
    times = [frame.taken_at for frame in read_frames(fff() + fff(time_s=2))]
    assert times == [datetime.fromisoformat(f"2023-11-14T22:13:{second}") for second in (20, 22)]


def test_flir_s_time_and_zone_agree_with_a_real_camera_s_exif(shared_data):
    taken_at = read_frame(shared_data / "thermal/radiometric/flir_e40bx_sunflower.jpg").taken_at
    assert taken_at.isoformat(timespec="seconds") == "2015-12-30T12:37:21-03:00"


def test_a_file_of_several_frames_is_not_taken_for_its_first():
    assert read_only_frame(fff()).thermal
    with pytest.raises(UnreadableError, match="several pages or frames"):
        read_only_frame(fff() + fff())
