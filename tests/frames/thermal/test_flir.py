import csv
import io
import re
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import roundsman
from roundsman.errors import UnreadableError
from roundsman.frames import read_frame, read_frames
from roundsman.frames.pictures import to_jpeg

R1, R2, B, OFFSET = 15000.0, 0.012, 1400.0, -5500
SCENE = (20 + 30 * np.exp(-((np.indices((24, 32)) - [[[9]], [[20]]]) ** 2).sum(axis=0) / 60)).astype(np.float32)


def planck(celsius):
    return R1 / (R2 * (np.exp(B / (celsius + 273.15)) - 1)) - OFFSET


def fff(scene=SCENE, *, order="<", header=">", payload="raw", emissivity=0.9, stated=None, time_s=0):
    """What a camera at no distance would record of a scene that reflects surroundings of 10 °C."""
    counts = np.rint(np.minimum(emissivity * planck(scene) + (1 - emissivity) * planck(10.0), planck(150.0))).astype(
        "u2"
    )
    body = counts.astype(f"{order}u2").tobytes()
    if payload != "raw":
        Image.fromarray(counts.byteswap() if payload == "swapped png" else counts).save(buffer := io.BytesIO(), "PNG")
        body = buffer.getvalue()
    raw = struct.pack(f"{order}3H26x", 2, scene.shape[1], scene.shape[0]) + body
    info = bytearray(0x400)
    for place, layout, *values in (
        (0, "H", 2),
        (0x20, "6f4xf", stated or emissivity, 0, 283.15, 293.15, 293.15, 1, 0.5),
        (0x58, "3f", R1, B, 1),
        (0x70, "5f", 0.0066, 0.0126, -0.0023, -0.0067, 1.9),
        (0x98, "f", 423.15),
        (0x308, "if", OFFSET, R2),
        (0x384, "II", 1_700_000_000 + time_s, 0),
    ):
        struct.pack_into(order + layout, info, place, *values)
    entries = [
        struct.pack(f"{header}H10xII12x", *each) for each in ((0x20, 128, len(info)), (1, 128 + len(info), len(raw)))
    ]
    return struct.pack(f"{header}4s16xIII32x", b"FFF\0", 100, 64, 2) + b"".join(entries) + info + raw


def radiometric_jpeg(data, orientation=1):
    exif = Image.Exif()
    exif.update({0x010F: "Another maker", 0x0112: orientation})
    Image.new("RGB", (64, 48)).save(buffer := io.BytesIO(), "JPEG", exif=exif)
    pieces = [data[start : start + 1000] for start in range(0, len(data), 1000)]
    segments = [
        b"\xff\xe1" + struct.pack(">H5sBBB", len(p) + 10, b"FLIR", 1, n, len(pieces) - 1) + p
        for n, p in enumerate(pieces)
    ]
    return buffer.getvalue()[:2] + b"".join(segments) + buffer.getvalue()[2:]


@pytest.mark.parametrize("wrap", [bytes, radiometric_jpeg])
@pytest.mark.parametrize("payload", ["raw", "png", "swapped png"])
@pytest.mark.parametrize(("order", "header"), ["<<", "<>", ">>"])
def test_every_form_gives_the_scene_back(wrap, payload, order, header):
    np.testing.assert_allclose(
        read_frame(wrap(fff(order=order, header=header, payload=payload))).thermal.celsius, SCENE, atol=0.01
    )


def test_a_turned_camera():
    np.testing.assert_allclose(read_frame(radiometric_jpeg(fff(np.rot90(SCENE)), 6)).thermal.celsius, SCENE, atol=0.01)


def test_a_sequence_gives_each_frame_until_it_breaks_off(tmp_path):
    (tmp_path / "a.SEQ").write_bytes(fff() + fff(SCENE + 5, time_s=2) + fff()[:-100])
    frames = read_frames(tmp_path / "a.SEQ")
    assert [(f.time_s, round(f.thermal.celsius.max())) for f in (next(frames), next(frames))] == [(0, 50), (2, 55)]
    with pytest.raises(UnreadableError, match="cut off"):
        next(frames)


def test_conditions_can_be_overridden():
    wrongly_set = fff(emissivity=0.6, stated=0.95)
    assert roundsman.read_thermal(wrongly_set).value < 40
    assert roundsman.read_thermal(wrongly_set, emissivity=0.6).value == pytest.approx(50, abs=0.05)
    assert roundsman.read_thermal(fff(), reflected_c=40).value < 49
    assert (
        50.5
        < roundsman.read_thermal(fff(), distance_m=100, humidity_percent=20).value
        < roundsman.read_thermal(fff(), distance_m=100).value
    )


def test_a_saturated_target_is_at_least_and_never_passes():
    scorching = fff(20 + (SCENE - 20) * 12)
    (finding,) = roundsman.read_thermal(scorching).findings
    assert (finding.verdict, finding.at_least, finding.value > 149) == ("fail", True, True)
    lenient = roundsman.read_thermal(scorching, limit_c=500)
    assert (lenient.verdict, lenient.value) == ("unknown", None)
    assert "at least" in lenient.reason


def test_a_false_colour_picture_has_no_temperature():
    result = roundsman.read_thermal(to_jpeg(np.dstack([SCENE.astype(np.uint8) * 5] * 3)), scale=1)
    assert (result.verdict, result.value) == ("unknown", None)
    assert "export" in result.reason


@settings(max_examples=1500)
@given(
    st.sampled_from([fff(), fff(payload="png"), radiometric_jpeg(fff())]),
    st.lists(st.tuples(st.integers(0, 1300), st.binary(min_size=1, max_size=4)), max_size=12),
    st.integers(1, 6000),
)
def test_damage_never_crashes_the_reader_or_yields_an_impossible_value(sample, edits, length):
    data = bytearray(sample)
    for place, junk in edits:
        data[place : place + len(junk)] = junk
    result = roundsman.read_thermal(bytes(data[:length]))
    assert result.reason if result.verdict == "unknown" else -150 < result.value < 3000


def test_real_files_against_their_published_values(shared_data):
    folder = shared_data / "thermal/radiometric"
    jpeg, export = (
        read_frame(folder / f"flir_e40bx_sunflower.{end}").thermal.celsius for end in ("jpg", "flirtools.csv")
    )
    assert np.abs(jpeg - export).mean() < 0.02
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        celsius = read_frame(folder / row["file"]).thermal.celsius
        assert celsius.shape == (int(row["height"]), int(row["width"]))
        if re.fullmatch("min|max|mean", row["quantity"]):
            assert getattr(celsius, row["quantity"])() == pytest.approx(
                float(row["expected_c"]), abs=float(row["tolerance_c"])
            )
