import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.frames import find_files, read_frame, resize
from roundsman.inspections.classify.head import fit_head
from roundsman.inspections.classify.model import choose
from roundsman.scenes.noise import mottle, photograph
from roundsman.scenes.panel import ZONES, render_panel, write_panels
from roundsman.scenes.steel import render_steel, render_strip, write_steel


@pytest.fixture(scope="module")
def model(steel):
    return roundsman.load(steel / "steel.rmodel")


@pytest.fixture(scope="module")
def from_five(tmp_path_factory):
    return roundsman.teach("classify", write_steel(tmp_path_factory.mktemp("five"), 5, seed=3))


def accuracy(model, folder):
    return np.mean([model.inspect(path).label == path.parent.name for path in find_files(folder)])


def test_many_pictures_keep_the_fast_backbone_and_few_take_the_strong(model, from_five, steel):
    assert (model.backbone, from_five.backbone) == ("mobilenet", "dinov2")
    assert accuracy(model, steel / "test") > 0.97
    assert accuracy(from_five, steel / "test") > 0.9


def test_every_form_of_a_picture_gives_the_same_result(model, steel):
    path = steel / "test/pits/pits_000.jpg"
    forms = [path, str(path), path.read_bytes(), Image.open(path), read_frame(path).rgb]
    (result,) = {(r.verdict, r.label, round(r.score, 4)) for r in map(model.inspect, forms)}
    assert result[:2] == ("fail", "pits")


def test_pictures_unlike_any_class_are_unknown(model, from_five):
    rng = np.random.default_rng(0)
    strangers = [np.full((200, 200), level, np.uint8) for level in (0, 128, 255)]
    strangers += [rng.normal(128, spread, (200, 200)).clip(0, 255).astype(np.uint8) for spread in (3, 15, 60)]
    strangers += [
        resize(render_panel(rng)[0], 200, 200),
        np.indices((200, 200)).sum(axis=0).astype(np.uint8) // 20 % 2 * 255,
    ]
    for each in (model, from_five):
        assert [(r.verdict, r.label) for r in map(each.inspect, strangers)] == [("unknown", None)] * len(strangers)


def test_the_evidence_lies_on_the_defect(model):
    picture, (box,) = render_strip(np.random.default_rng(5), 200, 200, [("inclusion", 0, 0)])
    heat = resize(model.inspect(picture, explain=True).evidence.heat, 200, 200)
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert box.x0 - 10 <= x <= box.x1 + 10
    assert box.y0 - 10 <= y <= box.y1 + 10


def test_a_rare_class_is_not_swamped(tmp_path, steel):
    write_steel(tmp_path, 60, seed=4, labels=["good"])
    write_steel(tmp_path, 4, seed=5, labels=["inclusion"])
    assert accuracy(roundsman.teach("classify", tmp_path), steel / "test/inclusion") > 0.85


def test_teaching_names_what_deserves_a_second_look(tmp_path, caplog):
    write_steel(tmp_path, 12, seed=6, labels=["good", "patches", "pits"])
    shutil.move(tmp_path / "pits/pits_003.jpg", tmp_path / "patches/stray.jpg")
    shutil.copy(tmp_path / "pits/pits_001.jpg", tmp_path / "pits/twin.jpg")
    Image.open(tmp_path / "patches/patches_002.jpg").save(tmp_path / "patches/resaved.jpg", quality=95)
    (tmp_path / "good/broken.jpg").write_bytes(b"\xff\xd8\xff")
    summary = roundsman.teach("classify", tmp_path).summary
    assert "stray.jpg looks like pits" in summary
    assert f"twin.jpg repeats {tmp_path}/pits/pits_001.jpg" in summary
    assert f"resaved.jpg repeats {tmp_path}/patches/patches_002.jpg" in summary
    assert summary.count("repeats") == 2
    assert "Weakest class: patches" in summary
    assert "broken.jpg" in caplog.text


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ({}, "no class folders"),
        ({"pits": 3}, "only the class 'pits'"),
        ({"pits": 3, "good": 0}, "good: the class has no usable"),
        ({"pits": 3, "good": 1}, "only one picture"),
    ],
)
def test_too_little_to_teach_from(tmp_path, counts, cause):
    for label, count in counts.items():
        write_steel(tmp_path, count, seed=0, labels=[label])
    with pytest.raises(roundsman.RoundsmanError, match=cause):
        roundsman.teach("classify", tmp_path)


def test_two_pictures_a_class_and_a_good_name_of_ones_own(tmp_path):
    write_steel(tmp_path, 2, seed=0, labels=["pits", "patches"])
    assert (
        roundsman.teach("classify", tmp_path, good=["PITS"]).inspect(tmp_path / "pits/pits_000.jpg").verdict == "pass"
    )
    with pytest.raises(roundsman.RoundsmanError, match="no class 'clean'"):
        roundsman.teach("classify", tmp_path, good=["clean"])


def test_brightness_survives_a_12_bit_camera(tmp_path):
    rng = np.random.default_rng(0)

    def picture(gain):
        return render_steel(rng, "good").astype(np.uint16) * gain

    for label, gain in (("bright", 16), ("dim", 4)):  # stretched on their own, the two would be the same
        (tmp_path / label).mkdir()
        for number in range(8):
            cv2.imwrite(str(tmp_path / label / f"{number}.png"), picture(gain))
    roundsman.teach("classify", tmp_path).save(tmp_path / "m.rmodel")
    model = roundsman.load(tmp_path / "m.rmodel")
    assert [model.inspect(picture(gain)).label for gain in (16, 4) * 4] == ["bright", "dim"] * 4


def test_a_large_picture_is_not_shrunk_to_a_verdict(model):
    result = model.inspect(render_strip(np.random.default_rng(0), 800, 200)[0])
    assert result.verdict == "unknown"
    assert "--tile" in result.reason


def test_tiles_find_name_and_box_each_defect_even_in_corners(model):
    defects = [
        ("scratches", 0, 0),
        ("pits", 1000, 0),
        ("patches", 470, 330),
        ("crazing", 0, 700),
        ("inclusion", 1000, 700),
    ]
    strip, boxes = render_strip(np.random.default_rng(1), 1200, 900, defects)
    result = model.tiled().inspect(strip)
    assert (result.verdict, len(result.findings)) == ("fail", 5)
    assert [max(result.findings, key=lambda f: f.box.iou(box)).label for box in boxes] == [
        name for name, _, _ in defects
    ]
    assert all(max(f.box.within(box).area for f in result.findings) > 0.5 * box.area for box in boxes)


def test_clean_strip_passes_unless_part_of_it_cannot_be_seen(model):
    strip = render_strip(np.random.default_rng(2), 1200, 900)[0]
    assert model.tiled().inspect(strip).verdict == "pass"
    strip[300:600] = 0
    assert model.tiled().inspect(strip).verdict == "unknown"


def test_large_pictures_of_clean_strip_teach_the_good_class(tmp_path):
    rng = np.random.default_rng(3)
    write_steel(tmp_path, 30, seed=7, labels=["pits", "scratches"])
    assert (
        "cannot tell clean steel"
        in roundsman.teach("classify", tmp_path).tiled().inspect(render_strip(rng, 600, 400)[0]).reason
    )
    (tmp_path / "good").mkdir()
    for number in range(6):
        Image.fromarray(render_strip(rng, 900, 500)[0]).save(tmp_path / f"good/{number}.png")
    model = roundsman.teach("classify", tmp_path)
    strip = render_strip(rng, 900, 500, [("pits", 400, 150)])[0]
    assert [finding.label for finding in model.tiled().inspect(strip).findings] == ["pits"]
    assert "--tile" in model.inspect(strip).reason


def test_zones_learn_where_each_flaw_lies_from_labels_for_the_whole_part(tmp_path):
    write_panels(tmp_path / "teach", {"good": 20, "pooling": 16, "run": 12}, seed=1)
    roundsman.teach("classify", tmp_path / "teach", zones=ZONES, ignore=[(0.8, 0.35, 0.95, 0.65)]).save(
        tmp_path / "m.rmodel"
    )
    model, rng = roundsman.load(tmp_path / "m.rmodel"), np.random.default_rng(2)
    for flaw in [None, "run", "pooling"] * 4:
        picture, mask = render_panel(rng, flaw)
        picture[120:200, 520:600] = rng.integers(0, 255, (80, 80, 3))
        result = model.inspect(picture)
        place = list(ZONES)[np.digitize(np.argwhere(mask)[:, 0].mean() / 320, [0.3, 0.7])] if flaw else None
        assert [(f.zone, f.label) for f in result.findings] == ([(place, flaw)] if flaw else [])
        assert result.verdict == ("fail" if flaw else "pass")
        assert [zone.name for zone in result.zones] == list(ZONES)


def test_neu_from_ten_pictures_a_class(shared_data, tmp_path):
    test = []
    for folder in (shared_data / "steel/neu/images").iterdir():
        (tmp_path / folder.name).mkdir()
        for path in find_files(folder)[::30]:
            (tmp_path / folder.name / path.name).symlink_to(path)
        test += find_files(folder)[5::10]
    model = roundsman.teach("classify", tmp_path)
    assert np.mean([model.inspect(path).label == path.parent.name for path in test]) > 0.97


def test_between_the_classes_a_picture_must_be_closer_to_pass_than_to_fail():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 8)
    features = rng.normal(0, 1, (16, 400)).astype(np.float32)
    features[labels == 1, :100] += 2
    head = fit_head(features, labels, np.arange(16), use=np.ones(16, np.bool_), margin=1.42, seed=0).head
    good = rng.normal(0, 1, (20, 400)).astype(np.float32)
    foreign = 1.3 * good + np.float32(0.7) * (np.arange(400) < 100)

    def answers(pictures, passing):
        return [choose(head, each, np.array(passing), 0)[0] for each in head.distances(pictures)]

    assert answers(good, [True, False]) == [0] * 20
    named, passed = (answers(foreign, [passes, False]).count(0) for passes in (False, True))
    assert named >= max(10, 2 * passed)


def test_bursts_are_left_out_together_so_that_new_pictures_stay_familiar(tmp_path, steel):
    rng = np.random.default_rng(4)
    for label in ("good", "pits"):
        (tmp_path / label).mkdir()
        for part in range(6):
            picture = render_steel(rng, label)
            for shot in range(5):
                noisy = cv2.add(picture, rng.integers(0, 3, picture.shape, np.uint8))
                Image.fromarray(noisy).save(tmp_path / label / f"{part}-{shot}.png")
    taught = roundsman.teach("classify", tmp_path)
    assert sum(taught.inspect(render_steel(rng, each)).label == each for each in ("good", "pits") * 10) >= 18


def test_a_blurred_picture_of_a_good_surface_does_not_pass(tmp_path):
    rng = np.random.default_rng(3)

    def rough(side=128):
        return photograph(rng, 130 + 30 * mottle(rng, side, side, 3))

    for number in range(12):
        (folder := tmp_path / ("good" if number % 2 else "spotted")).mkdir(exist_ok=True)
        Image.fromarray(cv2.circle(rough(), (64, 64), 0 if number % 2 else 30, 20, -1)).save(folder / f"{number}.png")
    model = roundsman.teach("classify", tmp_path)
    lenient = tuple(replace(head, limits=head.limits * 1000) for head in model.heads)  # as a backbone blind to blur
    replace(model, heads=lenient).save(tmp_path / "m.rmodel")
    blind = roundsman.load(tmp_path / "m.rmodel")
    for judge, sharp in ((blind, rough()), (blind.tiled(), rough(200))):
        assert judge.inspect(sharp).verdict == "pass"
        assert "less sharp" in judge.inspect(cv2.GaussianBlur(sharp, (0, 0), 1.5)).reason
