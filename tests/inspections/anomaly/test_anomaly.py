import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.frames import find_files, read_frame, resize
from roundsman.geometry import Box
from roundsman.inspections.anomaly import teach as teaching
from roundsman.inspections.anomaly.calibrating import parts_among
from roundsman.inspections.anomaly.place_bank import LOOKS, PlaceBank
from roundsman.scenes.noise import mottle, photograph
from roundsman.scenes.panel import FLAWS, ZONES, render_panel, write_panels
from tests.datasets.test_takes import film


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return write_panels(tmp_path_factory.mktemp("panels"), {"good": 32}, seed=1) / "good"


@pytest.fixture(scope="module")
def model(good):
    return roundsman.teach("anomaly", good)


@pytest.fixture(scope="module")
def zoned(good):
    path = good.parent / "zoned.rmodel"
    roundsman.teach("anomaly", good, zones=ZONES, ignore=[(0.68, 0.56, 0.82, 0.68)]).save(path)
    return roundsman.load(path)


def panels(count, flaw=None, seed=2, **options):
    rng = np.random.default_rng(seed)
    return [render_panel(rng, flaw, **options) for _ in range(count)]


def failures(model, pictures):
    return sum(model.inspect(picture).verdict != "pass" for picture, _ in pictures)


def test_good_parts_pass_with_or_without_zones(model, zoned):
    assert failures(model, panels(40)) <= 4
    assert failures(zoned, panels(40)) <= 4


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_flaw_fails_with_a_box_on_it(model, flaw):
    for picture, mask in panels(3, flaw):
        result = model.inspect(picture)
        assert (result.verdict, result.label, result.score) == (
            "fail",
            "anomaly",
            pytest.approx(result.findings[0].score),
        )
        main = result.findings[0]
        assert sum(mask[each.box.slices].sum() for each in result.findings) > 0.6 * mask.sum()
        assert mask[main.box.slices].any()
        assert 0 < main.area_px <= main.box.area < 0.25 * mask.size


@pytest.mark.parametrize(("x", "y"), [(12, 12), (628, 12), (12, 308), (628, 308)])
def test_a_flaw_in_any_corner_is_found(model, x, y):
    ((picture, _),) = panels(1, play=0)
    cv2.circle(picture, (x, y), 8, (30, 30, 30), -1)
    assert model.inspect(picture).findings[0].box.iou(Box(x - 8, y - 8, x + 8, y + 8)) > 0


def test_flaws_of_structure_and_strange_parts_fail(model):
    ((part, _),) = panels(1, play=0)
    unpierced, misplaced = part.copy(), np.roll(part, 60, axis=0)
    unpierced[140:180, 75:115] = part[140:180, 125:165]
    extra_hole = part.copy()
    extra_hole[140:180, 300:340] = part[140:180, 75:115]
    absent, wrong_paint = panels(1, paint=None)[0][0], panels(1, paint=(30, 60, 150))[0][0]
    assert [model.inspect(each).verdict for each in (unpierced, extra_hole, misplaced, absent, wrong_paint)] == [
        "fail"
    ] * 5


def test_a_fixture_that_was_still_for_teaching_may_loosen(tmp_path):
    for number, (picture, _) in enumerate(panels(20, seed=3, play=0.1)):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    model = roundsman.teach("anomaly", tmp_path)
    assert failures(model, panels(20, play=2)) <= 3
    assert failures(model, panels(5, "dust", play=2)) == 5


def test_each_zone_has_its_own_verdict_and_its_score_rises_before_it_fails(zoned):
    ((picture, mask),) = panels(1, "pooling")
    edge = "upper edge" if mask[:160].any() else "lower edge"
    result = zoned.inspect(picture)
    assert [zone.name for zone in result.zones if zone.verdict == "fail"] == [edge] == [result.findings[0].zone]
    trend = [
        zoned.inspect(panels(1, "pooling", strength=s)[0][0]).zones[list(ZONES).index(edge)].score
        for s in (0, 0.1, 0.3, 1)
    ]
    assert trend == sorted(trend)
    assert trend[0] < 1 < trend[-1]


def test_an_ignored_serial_number_and_clutter_outside_the_zones_do_not_fail(model, zoned):
    ((picture, _),) = panels(1, play=0.3)
    cv2.putText(picture, "A1234", (445, 208), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    picture[:5, 200:300] = 0
    assert (model.inspect(picture).verdict, zoned.inspect(picture).verdict) == ("fail", "pass")


def test_sensitivity_moves_the_threshold_and_not_the_score(model, tmp_path):
    faint = next(
        p for s in np.arange(1, 40) / 160 for p, _ in panels(1, "run", strength=s) if model.inspect(p).score > 1
    )
    model.with_sensitivity(0.3).save(tmp_path / "lax.rmodel")
    lax = roundsman.load(tmp_path / "lax.rmodel")
    assert (lax.inspect(faint).verdict, lax.inspect(faint).score) == ("pass", model.inspect(faint).score)
    assert lax.expected_false_rejects < model.expected_false_rejects < model.with_sensitivity(2).expected_false_rejects
    with pytest.raises(roundsman.RoundsmanError, match="sensitivity runs from"):
        model.with_sensitivity(0)


def test_bad_examples_name_and_sharpen_known_flaws_and_others_still_fail(model, good, tmp_path):
    shutil.copytree(good, tmp_path / "good")
    shown = roundsman.teach("anomaly", write_panels(tmp_path, {"run": 4, "pooling": 4}, seed=4))
    for flaw in ("run", "pooling"):
        assert [shown.inspect(picture).label for picture, _ in panels(4, flaw)] == [flaw] * 4
    faint = panels(6, "run", strength=0.3)
    assert np.mean([shown.inspect(p).score - model.inspect(p).score for p, _ in faint]) > 0
    assert failures(shown, panels(4, "orange_peel") + panels(4, "dust")) == 8
    assert {shown.inspect(picture).label for picture, _ in panels(4, "orange_peel")} == {"anomaly"}


@pytest.mark.parametrize("name", ["good_000a.png", "good_004a.png"], ids=["in the bank", "among the rest"])
def test_a_bad_part_among_the_good_is_named_and_not_learnt(good, tmp_path, monkeypatch, name):
    monkeypatch.setattr(teaching, "HELD_PATCHES", 0)
    write_panels(tmp_path, {"good": 36}, seed=1)
    Image.fromarray(panels(1, "run")[0][0]).save(tmp_path / "good" / name)
    model = roundsman.teach("anomaly", tmp_path)
    assert name in model.summary.partition("Suspect")[2]
    assert model.inspect(tmp_path / "good" / name).verdict == "fail"


def test_a_large_picture_is_tiled_and_shows_smaller_flaws(model, tmp_path):
    for number, (picture, _) in enumerate(panels(10, seed=5)):
        Image.fromarray(resize(picture, 1280, 640)).save(tmp_path / f"{number}.png")
    large = roundsman.teach("anomaly", tmp_path, resolution=588)
    assert large.framing.window_patches > large.describer.untiled_patches
    for x in (420, 640, 850):  # the first and the last lie on seams
        picture = resize(panels(1)[0][0], 1280, 640)
        cv2.circle(picture, (x, 310), 6, (240, 200, 200), -1)
        assert large.inspect(picture).findings[0].box.iou(Box(x - 6, 304, x + 6, 316)) > 0
    assert "Smallest flaw: a spot" in large.summary


def test_unusable_pictures_are_unknown(model):
    ((part, _),) = panels(1)
    for picture, cause in ((part[:, :540], "aspect ratio"), (part // 40, "dark"), (resize(part, 80, 40), "too small")):
        result = model.inspect(picture)
        assert (result.verdict, result.score) == ("unknown", None)
        assert cause in result.reason


def test_copies_and_odd_shapes_do_not_make_up_the_numbers(good, tmp_path, caplog):
    for number, path in enumerate(find_files(good)[:5] * 3):
        shutil.copy(path, tmp_path / f"{number}.jpg")
    Image.fromarray(read_frame(find_files(good)[9]).pixels[:, :320]).save(tmp_path / "square.jpg")
    with pytest.raises(roundsman.RoundsmanError, match="5 different good pictures, too few to calibrate"):
        roundsman.teach("anomaly", tmp_path)
    assert "square.jpg: at 320 x 320 its aspect ratio" in caplog.text


@pytest.mark.parametrize(("count", "rows", "columns", "reach"), [(5, 4, 6, 1), (50, 2, 3, 1), (3, 3, 36, 2)])
def test_the_search_agrees_with_brute_force(count, rows, columns, reach):
    features = np.random.default_rng(0).normal(size=(count + 1, 2, rows, columns, 8)).astype("f4")
    bank = PlaceBank.learn(features[1:])
    assert bank.levels.shape[3] == min(count, LOOKS)
    found = np.linalg.norm(bank.residuals(features[0]), axis=-1)
    for layer, y, x in np.ndindex(found.shape):
        near = (
            bank.levels[layer, max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1] * bank.step[layer]
        )
        patch = (features[0, layer, y, x] - bank.centre[layer]) @ bank.whitening[layer]
        assert found[layer, y, x] == pytest.approx(np.linalg.norm(near - patch, axis=-1).min(), rel=1e-4)


def test_real_painted_plates(shared_data):
    folder = shared_data / "parts/painted_plate"
    model = roundsman.teach("anomaly", folder)
    figures = roundsman.evaluate(model, folder).to_dict()
    assert (figures["good"], figures["bad"], figures["escapes"]) == (26, 71, 0)
    assert figures["false_rejects"] <= 2
    assert figures["pixel_auroc"] > 0.95
    assert model.inspect(folder / "test/defect/train_00076.jpg").label == "colour"


def test_evaluating_leads_with_the_errors_and_names_a_better_sensitivity(model, tmp_path):
    data = write_panels(tmp_path, {"good": 6, "scratch": 6}, seed=7)
    strict = roundsman.evaluate(model.with_sensitivity(10), data)
    figures, best = strict.to_dict(), strict.to_dict()["best_sensitivity"]
    assert [line.partition(" (")[0] for line in strict.lines[:2]] == ["Escapes", "False rejects"]
    assert figures["escapes_interval"] == pytest.approx((0, 0.39), abs=0.01)
    assert figures["false_rejects_interval"][0] < figures["false_rejects"] / 6 < figures["false_rejects_interval"][1]
    assert f"--sensitivity {best['sensitivity']:g} would have served best" in strict.lines[2]
    better = roundsman.evaluate(model.with_sensitivity(best["sensitivity"]), data)
    assert (
        (better.figures["escapes"], better.figures["false_rejects"])
        == (best["escapes"], best["false_rejects"])
        == (0, 0)
    )
    assert better.lines[2].startswith("No sensitivity would have served better")


def test_a_videos_near_twins_count_once(tmp_path):
    parts = [picture for picture, _ in panels(12, seed=5)]
    taught = roundsman.teach("anomaly", film(tmp_path / "twelve/line.mkv", np.repeat(parts, 5, axis=0)).parent)
    assert taught.calibration.count == 12
    assert "48 more good pictures are near twins" in taught.summary
    assert failures(taught, panels(4, "run")) == 4
    with pytest.raises(roundsman.RoundsmanError, match=r"1 different good pictures \(and 19 near twins"):
        roundsman.teach("anomaly", film(tmp_path / "one/line.mkv", [parts[0]] * 20).parent)


def test_a_cover_fails_clearly_even_where_good_parts_differ_wildly(tmp_path):
    rng = np.random.default_rng(0)

    def heap():
        picture = 128 + 6 * mottle(rng, 256, 256, 3)
        for _ in range(rng.integers(0, 5)):
            cv2.rectangle(picture, rng.integers(0, 256, 2), rng.integers(0, 256, 2), int(rng.integers(256)), -1)
        return photograph(rng, picture)

    for number in range(10):
        Image.fromarray(heap()).save(tmp_path / f"{number}.png")
    roundsman.teach("anomaly", tmp_path).save(tmp_path / "heap.rmodel")
    taught, cover = roundsman.load(tmp_path / "heap.rmodel"), photograph(rng, 100 + 20 * mottle(rng, 256, 256, 150))
    assert taught.inspect(cover).score > 2


def test_blur_that_would_hide_a_flaw_does_not_pass_and_dim_light_does(zoned):
    lenient = zoned.with_sensitivity(0.1)
    for picture, _ in panels(3):
        assert "far less sharp" in lenient.inspect(cv2.GaussianBlur(picture, (0, 0), 4)).reason
        assert lenient.inspect(picture // 2).verdict == "pass"


def test_frames_in_a_row_that_score_alike_count_as_fewer_pictures():
    parts = np.random.default_rng(0).normal(size=(30, 2))
    assert parts_among(parts) == 30
    assert 10 <= parts_among(np.repeat(parts, 6, axis=0)) <= 40
