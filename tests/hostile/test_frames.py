"""No frame that hides the fault may pass."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.backbones import FAST
from roundsman.datasets.boxes import read_box_set
from roundsman.errors import UnreadableError
from roundsman.frames import read_frame, read_frames, resize
from roundsman.frames.pictures import to_jpeg
from roundsman.geometry import Layout
from roundsman.inspections.classify.lesson import read_lesson
from roundsman.inspections.detect.familiarity import Familiarity
from roundsman.inspections.leak.puddles import grown
from roundsman.scenes.catenary import render_line, write_lines
from roundsman.scenes.floor import FloorScene
from roundsman.scenes.noise import mottle, photograph
from roundsman.vision.landmarks import Landmarks
from roundsman.vision.quality import unusable
from roundsman.vision.visibility import BLURRED, FOGGED
from tests.frames.test_video import write_video

RELEASED = Path(__file__).parents[1] / "released" / "format-1"


@cache
def released(kind):
    return roundsman.load(RELEASED / f"{kind}.rmodel"), read_frame(RELEASED / f"{kind}.jpg").rgb


def cut_off(pixels):
    """The ways in which a picture arrives without its lower two thirds."""
    jpeg, top = to_jpeg(pixels, 92), pixels[: len(pixels) // 3]
    rest = ((0, len(pixels) - len(top)), (0, 0), (0, 0))
    green = np.vstack([top, np.full_like(pixels[len(top) :], (0, 135, 0))])
    return {
        "closed again": jpeg[: len(jpeg) // 3] + b"\xff\xd9",
        "saved again": to_jpeg(np.pad(top, rest, constant_values=128)),
        "green": to_jpeg(green),
        "smeared": to_jpeg(np.pad(top, rest, "edge")),
    }


def spoilt(pixels):
    rng, (height, width) = np.random.default_rng(0), pixels.shape[:2]
    elsewhere = released("gauge" if pixels is not released("gauge")[1] else "leak")[1]
    return cut_off(pixels) | {
        "black": np.zeros_like(pixels),
        "white": np.full_like(pixels, 255),
        "grey": rng.normal(128, 2, pixels.shape).astype(np.uint8),
        "noise": rng.integers(0, 256, pixels.shape, np.uint8),
        "gradient": np.tile(np.linspace(20, 230, width).astype(np.uint8), (height, 1)),
        "blurred": cv2.GaussianBlur(pixels, (0, 0), width / 40),
        "swept": cv2.blur(pixels, (width // 6, 1)),
        "elsewhere": resize(elsewhere, width, height),
        "thumbnail": resize(pixels, width // 16, height // 16),
        "a line": pixels[:1].copy(),
    }


def passed(model, pictures):
    return [name for name, picture in pictures.items() if model.inspect(picture).verdict == "pass"]


@pytest.mark.parametrize("kind", ["classify", "anomaly", "gauge", "leak"])
def test_no_spoilt_frame_passes(kind, steel):
    model, pixels = released(kind)
    if kind == "classify":  # it takes the real backbone to know a strange texture
        model = roundsman.load(steel / "steel.rmodel")
    assert passed(model, spoilt(pixels)) == []


def test_a_detector_passes_an_empty_view_of_its_own_sort_and_no_other(tmp_path):
    model, pixels = released("detect")
    taught = read_box_set(write_lines(tmp_path, 12, seed=3))
    replace(model, familiarity=Familiarity.learn(model.fast, taught, 224, 0, Layout()), threshold=1.0).save(
        tmp_path / "m.rmodel"
    )
    blind = roundsman.load(tmp_path / "m.rmodel")
    assert blind.inspect(render_line(np.random.default_rng(9)).celsius).verdict == "pass"
    assert "unlike those taught" in blind.inspect(spoilt(pixels)["noise"]).reason

    real = Familiarity.learn(FAST.open(), taught, 224, 0, Layout())
    frames = {name: read_frame(picture).pixels for name, picture in spoilt(pixels).items()}
    assert [n for n, p in frames.items() if not unusable(p) and not real.doubts(FAST.open(), p)] == []


def test_a_detector_taught_only_faulty_parts_knows_a_sound_one(tmp_path):
    rng = np.random.default_rng(0)

    def plate():
        return photograph(rng, 150 + 12 * mottle(rng, 200, 200, 2))

    (tmp_path / "classes.txt").write_text("spot")
    for number, (x, y) in enumerate(rng.integers(30, 170, (8, 2)).tolist()):
        Image.fromarray(cv2.circle(plate(), (x, y), 14, 30, -1)).save(tmp_path / f"{number}.png")
        (tmp_path / f"{number}.txt").write_text(f"0 {x / 200} {y / 200} 0.14 0.14")
    known = Familiarity.learn(FAST.open(), read_box_set(tmp_path), 224, 0, Layout())
    assert [known.doubts(FAST.open(), plate()) for _ in range(10)] == [{}] * 10
    assert "less sharp" in known.doubts(FAST.open(), photograph(rng, cv2.GaussianBlur(plate(), (0, 0), 1.5)))[None]
    assert "blank" in known.doubts(FAST.open(), plate() * (np.arange(200) > 100).astype(np.uint8))[None]
    assert "blank" in known.doubts(FAST.open(), rng.normal(150, 2, (200, 200)).astype(np.uint8))[None]


def test_a_detector_doubts_only_the_zone_that_is_fogged(tmp_path):
    model, layout = released("detect")[0], Layout.from_numbers({"left": (0, 0, 0.5, 1), "right": (0.5, 0, 1, 1)})
    rng = np.random.default_rng(0)
    plates = [photograph(rng, 130 + 25 * mottle(rng, 224, 224, 3)) for _ in range(9)]
    (tmp_path / "classes.txt").write_text("spot")
    for number, plate in enumerate(plates[1:]):
        Image.fromarray(plate).save(tmp_path / f"{number}.png")
        (tmp_path / f"{number}.txt").write_text("0 0.5 0.5 0.1 0.1")
    known = Familiarity.learn(model.fast, read_box_set(tmp_path), 224, 0, layout)
    known = replace(known, cloud=replace(known.cloud, scale=known.cloud.scale * 1000))  # as a backbone blind to fog
    replace(model, layout=layout, familiarity=known, threshold=1.0).save(tmp_path / "m.rmodel")
    blind, plate = roundsman.load(tmp_path / "m.rmodel"), plates[0]
    assert blind.inspect(plate).verdict == "pass"
    plate[:, 112:] = 0.3 * plate[:, 112:] + 133
    result = blind.inspect(plate)
    assert (result.reason, [zone.verdict for zone in result.zones]) == (FOGGED, ["pass", "unknown"])


def test_a_released_detector_keeps_its_least_sharpness_also_once_stored_again():
    pixels = photograph(np.random.default_rng(0), 130 + 25 * mottle(np.random.default_rng(0), 224, 224, 2))
    arrays = {f"familiar/{name}": np.ones(1) for name in ("centre", "scale", "damping")}
    known = Familiarity.restore({}, arrays | {"familiar/finish": np.array([224, 0.6, 0.001, 0.2])}, Layout())
    for each in known, Familiarity.restore(*known.to_stored(), Layout()):
        assert each.finish.doubts(pixels) == {}
        assert each.finish.doubts(cv2.GaussianBlur(pixels, (0, 0), 2)) == {None: BLURRED}


def test_a_cut_off_picture_is_known_as_that_and_a_grey_border_is_not():
    pixels = released("gauge")[1]
    assert {name: "cut off" in (unusable(read_frame(data).pixels) or "") for name, data in cut_off(pixels).items()} == (
        dict.fromkeys(cut_off(pixels), True)
    )
    assert unusable(np.pad(pixels, ((90, 90), (0, 0), (0, 0)), constant_values=128)) is None


@pytest.mark.parametrize("share", [0.8, 1.2, 5])
def test_a_flood_from_wall_to_wall_does_not_pass_and_dimmer_light_does(share):
    model, scene = released("leak")[0], FloorScene(size=(240, 136))
    assert model.inspect(scene.frame(9, leak=share).pixels).verdict != "pass"
    assert model.inspect(scene.frame(9, light=0.7).pixels).verdict == "pass"


def test_a_misted_lens_does_not_clear_a_leak():
    model, wet = released("leak")
    watcher, frames = model.watch(), [wet] * 4 + [cv2.GaussianBlur(wet, (0, 0), 3)] * 8 + [wet]
    verdicts = [watcher.inspect(frame, second).verdict for second, frame in enumerate(frames)]
    assert verdicts[3] == verdicts[-1] == "fail"
    assert "pass" not in verdicts


def room(celsius, hot_c=None, share=0.0):
    scene = np.random.default_rng(0).normal(celsius, 0.1, (60, 80)).astype(np.float32)
    scene[20:24, 50:] -= 1  # a pipe on the wall
    scene[:, : round(80 * share)] += (hot_c or celsius) - celsius
    return scene


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        (np.full((60, 80), 25.0), "same temperature"),
        (np.full((60, 80), np.nan), "no reading"),
        (room(20, np.nan, 0.4), "no reading"),
        (room(80), "give the ambient"),
        (room(15, 38, 0.8), "give the ambient"),
    ],
    ids=["constant", "NaN", "partly NaN", "all hot", "mostly hot"],
)
def test_temperatures_that_could_hide_a_fault_are_unknown(scene, cause):
    result = roundsman.read_thermal(scene)
    assert (result.verdict, result.value) == ("unknown", None)
    assert cause in result.reason


def test_what_settles_the_doubt_gives_a_verdict():
    assert roundsman.read_thermal(room(24)).verdict == "pass"
    assert roundsman.read_thermal(room(15, 38, 0.8), ambient_c=15).verdict == "fail"
    assert roundsman.read_thermal(room(45), ambient_c=44).verdict == "pass"
    assert roundsman.read_thermal(room(80), limit_c=90).verdict == "pass"
    assert roundsman.read_thermal(np.full((60, 80), 150.0), limit_c=90).verdict == "fail"
    assert roundsman.read_thermal(room(20, np.nan, 0.4), ignore=[(0, 0, 0.4, 1)]).verdict == "pass"


def test_a_videos_patched_frames_are_left_out_and_the_rest_keep_their_numbers(tmp_path):
    path = write_video(tmp_path / "a.mkv", 20)
    with av.open(path) as container:
        packet = [bytes(each) for each in container.demux()][5]
    path.write_bytes(path.read_bytes().replace(packet, packet[:200].ljust(len(packet), b"\0")))
    frames = []
    with pytest.raises(UnreadableError, match=r"damaged and were left out, the first at 0\.5 s"):
        frames.extend(read_frames(path))
    numbers = [frame.index for frame in frames]
    assert numbers == [*range(5), *range(numbers[5], 20)]
    assert numbers[5] > 5


def test_a_videos_frames_are_left_out_of_teaching_together(tmp_path):
    for name in ("good/a.mkv", "good/b.mkv", "bad/c.mkv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_video(tmp_path / name, 10, rotation=180 * (name == "good/b.mkv"))
    lesson = read_lesson(tmp_path, [], None)
    groups = np.unique(lesson.groups(np.arange(30)), return_inverse=True)[1]
    assert groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] + [5] * 10 + [6] * 10
    assert lesson.describe()[1].startswith("All of 'bad' is one video")


def test_a_patch_within_a_known_stain_passes_and_a_leak_that_spreads_past_it_fails(tmp_path):
    model, wet = released("leak")
    (puddle,) = model.floor.sight(read_frame(wet)).puddles
    replace(model, floor=replace(model.floor, stains=grown(puddle.mask, 2))).save(tmp_path / "m.rmodel")
    stained = roundsman.load(tmp_path / "m.rmodel")
    assert stained.inspect(wet).verdict == "pass"
    assert stained.inspect(FloorScene(size=(240, 136)).frame(9, leak=0.08).pixels).verdict == "fail"


def test_a_blank_floor_is_not_taken_for_a_busy_scene():
    rng = np.random.default_rng(0)
    blank, again = rng.normal(140, 2, (2, 144, 192)).astype(np.uint8)
    assert not Landmarks(blank).locate(again).lost
    assert Landmarks(blank).locate(photograph(rng, 140 + 40 * mottle(rng, 192, 144, 4))).lost
