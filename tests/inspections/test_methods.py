"""Every method, from pictures to a saved model that inspects. The networks are small or briefly trained."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.geometry import Box
from roundsman.reports.comparison import compare
from roundsman.scenes.noise import mottle, photograph
from roundsman.training import recipes

timm = pytest.importorskip("timm", reason="needs the train extra: make train")

from roundsman.training import checkpoints, classifiers, loop, yolo  # noqa: E402

HALVES = {"left": (0, 0, 0.5, 1), "right": (0.5, 0, 1, 1)}


def floor(rng, *spots):
    """64 x 64, with a dark spot near each x."""
    pixels = photograph(rng, 150 + 12 * mottle(rng, 64, 64, 8))
    for x in spots:
        cv2.circle(pixels, (x + int(rng.integers(-3, 4)), int(rng.integers(20, 44))), 11, 30, -1)
    return pixels


@pytest.fixture(scope="module")
def floors(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("floors"), np.random.default_rng(0)
    for label in ("dry", "wet"):
        (folder / label).mkdir()
        for number in range(20):
            spots = [(16, 48)[number % 2]] * (label == "wet")
            Image.fromarray(floor(rng, *spots)).save(folder / label / f"{number}.png")
    return folder


def saved(model, folder):
    model.save(folder / "m.rmodel")
    return roundsman.load(folder / "m.rmodel")


def labels(model):
    rng = np.random.default_rng(1)
    return [model.inspect(floor(rng, *spots)).label for spots in ([], [16], [], [48])]


def test_small_cnn_finds_the_zone_from_labels_of_whole_pictures_and_runs_without_pytorch(run, floors, tmp_path):
    zones = [f"--zone={name}={','.join(map(str, numbers))}" for name, numbers in HALVES.items()]
    ran = run("teach", "classify", floors, "-o", tmp_path / "m.rmodel", "--method", "small-cnn", "--epochs", 40, *zones)
    assert "Method: small-cnn, from scratch, at 64 x 64. It ran 40 epochs" in ran.out
    assert [path.name for path in tmp_path.iterdir()] == ["m.rmodel"]
    assert json.loads(zipfile.ZipFile(tmp_path / "m.rmodel").read("manifest.json"))["format"] == 3
    model, rng = roundsman.load(tmp_path / "m.rmodel"), np.random.default_rng(1)
    results = [model.inspect(floor(rng, *spots), explain=True) for spots in ([], [16], [48])]
    assert [[finding.zone for finding in result.findings] for result in results] == [[], ["left"], ["right"]]
    assert results[0].verdict == "pass"
    stripes = np.tile(np.repeat(np.uint8([[0, 0, 255], [255, 255, 0]]), 4, axis=0), (64, 8, 1))
    assert model.inspect(stripes).verdict == "unknown"

    result = f"roundsman.load(r'{tmp_path}/m.rmodel').inspect(r'{floors}/wet/0.png')"
    code = f"import sys; sys.modules['torch'] = sys.modules['timm'] = None; import roundsman; print({result}.label)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "wet"


def test_teaching_again_after_an_interruption_gives_the_very_same_file(floors, tmp_path, monkeypatch):
    def teach(**options):
        model = roundsman.teach("classify", floors, method="small-cnn", epochs=4, **options)
        model.save(tmp_path / "m.rmodel")
        return (tmp_path / "m.rmodel").read_bytes()

    whole, checkpoint = teach(), tmp_path / "checkpoint"
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "EVERY_S", 0)
        patch.setattr(loop._Trainer, "_check", lambda _: sys.exit())
        with pytest.raises(SystemExit):
            teach(checkpoint=checkpoint)
    with pytest.raises(roundsman.RoundsmanError, match="other pictures or options"):
        teach(checkpoint=checkpoint, zones=HALVES)
    assert teach(checkpoint=checkpoint) == whole
    assert not checkpoint.exists()


def test_compare_tests_every_method_on_the_same_unseen_pictures_and_one_failure_spares_the_rest(floors, tmp_path):
    quick = replace(recipes.RECIPES["classify"]["finetune"], side=64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(recipes.RECIPES["classify"], "finetune", quick)
        evaluation = compare("classify", floors, ["default", "finetune:resnet1", "finetune"], epochs=5, models=tmp_path)
    default, wrong, tuned = evaluation.figures["methods"]
    assert "no pretrained backbone 'resnet1'; try resnet" in wrong["error"]
    assert evaluation.warnings == [f"finetune:resnet1 has no figures: {wrong['error']}"]
    models = [roundsman.load(tmp_path / f"{name}.rmodel") for name in ("default", "finetune")]
    assert models[0].teaching.digests == models[1].teaching.digests
    assert len(models[0].teaching.digests) == 32
    assert [(each["pictures"], each["accuracy"]) for each in (default, tuned)] == [(8, 1), (8, 1)]
    assert tuned["size_mb"] == (tmp_path / "finetune.rmodel").stat().st_size / 1e6
    evaluation.write_report(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("data:image/svg") == 4 + 2


def test_compare_prints_its_table_and_refuses_a_wrong_method_at_once(run, floors):
    assert "100.0%" in run("compare", "classify", floors, "--methods", "default").out
    ran = run("compare", "classify", floors, "--methods", "default,yolov2")
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("error: classify has no method 'yolov2'; choose default, finetune, vgg16")


def test_inception_v3_splits_as_published_and_learns_its_one_layer(floors, tmp_path):
    model = saved(roundsman.teach("classify", floors, method="inception-v3", epochs=100), tmp_path)
    assert "Split: 24 to train, 8 to validate, 8 to test." in model.summary
    assert labels(model) == ["dry", "wet"] * 2


def test_vgg16_watches_a_floor_and_turns_only_when_the_answer_has_lasted(floors, tmp_path, monkeypatch):
    def without_weights(*_, **__):
        whole = timm.models.vgg.VGG(timm.models.vgg.cfgs["vgg16"], num_classes=0, mlp_ratio=0.001)
        for layer in whole.features:
            if hasattr(layer, "weight"):
                classifiers.nn.init.kaiming_normal_(layer.weight)
        return whole

    monkeypatch.setattr(classifiers, "pretrained", without_weights)
    published = recipes.RECIPES["leak"]["vgg16"]
    quicker = replace(published, schedule=replace(published.schedule, learning_rate=3e-3))
    monkeypatch.setitem(recipes.RECIPES["leak"], "vgg16", quicker)
    model = saved(roundsman.teach("leak", floors, method="vgg16", resolution=32), tmp_path)
    assert "Split: 28 to train, 8 to validate, 4 to test." in model.summary
    rng, state, verdicts = np.random.default_rng(1), None, []
    frames = {".": floor(rng), "w": floor(rng, 16), "x": np.zeros((64, 64), np.uint8)}
    assert model.inspect(frames["."]).score < 0.5 < model.inspect(frames["w"]).score
    for second, shown in enumerate(".w.wwxwww.w...."):
        watcher = model.watch(state)
        verdicts.append(watcher.inspect(frames[shown], second).verdict[0])
        state = json.loads(json.dumps(watcher.state))
    assert "".join(verdicts) == "pupuuuuffufuuup"
    assert roundsman.evaluate(model, floors).figures["accuracy"] > 0.9


def shapes(rng):
    """96 x 96 with a bright bar and a dark disc, and their boxes."""
    pixels, (x, y), (u, v) = photograph(rng, 130 + 10 * mottle(rng, 96, 96, 8)), *rng.integers(4, 16, (2, 2)).tolist()
    y += 40 * int(rng.integers(2))
    cv2.rectangle(pixels, (x, y), (x + 23, y + 35), 250, -1)
    cv2.circle(pixels, (u + 64, 3 * v + 20), 15, 10, -1)
    return pixels, {"bar": Box(x, y, x + 24, y + 36), "disc": Box(u + 49, 3 * v + 5, u + 80, 3 * v + 36)}


@pytest.fixture(scope="module")
def boxed(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("boxed"), np.random.default_rng(0)
    (folder / "classes.txt").write_text("bar\ndisc")
    for number in range(18):
        pixels, boxes = shapes(rng)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows = [[(b.x0 + b.x1) / 2, (b.y0 + b.y1) / 2, b.width, b.height] for b in boxes.values()]
        np.savetxt(folder / f"{number}.txt", np.column_stack([[0, 1], np.divide(rows, 96)]), "%g")
    return folder


@pytest.mark.parametrize(
    ("method", "options", "plots"),
    [
        ("finetune", {"resolution": 64, "epochs": 35}, 4),
        ("yolov2", {"epochs": 100}, 6),
        ("yolov2", {"backbone": "mobilenetv3_large_100", "epochs": 40}, 6),
    ],
)
def test_a_whole_detector_learns_and_its_report_has_the_curves(boxed, tmp_path, monkeypatch, method, options, plots):
    published = recipes.RECIPES["detect"]["yolov2"]
    small = replace(published, side=96, schedule=replace(published.schedule, learning_rate=4e-3, most_checks=3))
    monkeypatch.setitem(recipes.RECIPES["detect"], "yolov2", small)
    monkeypatch.setattr(yolo.Yolo, "sides", (64, 96, 96))
    monkeypatch.setattr(yolo, "PRETRAINED_WIDTH", 32)
    monkeypatch.setattr(yolo, "DARKNET_19", ((4,), (8,), (16,), (16,), (32,), (32,)))
    model = saved(roundsman.teach("detect", boxed, method=method, **options), tmp_path)
    pixels, truth = shapes(np.random.default_rng(7))
    findings = model.inspect(cv2.resize(pixels, (192, 192))).findings[:2]
    assert {each.label for each in findings} == set(truth)
    assert all(each.box.iou(Box(*np.multiply(truth[each.label], 2))) > 0.5 for each in findings)
    roundsman.evaluate(model, boxed).write_report(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("data:image/svg") == plots


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("anomaly", {"method": "vgg16"}, "anomaly has no method 'vgg16'; choose default"),
        ("classify", {"epochs": 3}, "--epochs does not apply to classify by the default method"),
        ("classify", {"method": "vgg16", "backbone": "resnet18"}, "--backbone does not apply to the method vgg16"),
        ("classify", {"method": "finetune", "epochs": 0}, "epochs must be from 1"),
        ("classify", {"method": "finetune", "resolution": 9999}, "resolution must be from 32 to 2,048"),
        ("classify", {"method": "finetune", "backbone": "hf-hub:someone/else"}, "no pretrained backbone"),
    ],
)
def test_wrong_options_are_named(floors, kind, options, cause):
    with pytest.raises(roundsman.RoundsmanError, match=cause):
        roundsman.teach(kind, floors, **options)


def test_what_a_method_lacks_is_named(floors, tmp_path, monkeypatch):
    with pytest.raises(roundsman.RoundsmanError, match="needs dry/ and wet/"):
        roundsman.teach("leak", floors / "dry", method="vgg16")
    monkeypatch.setenv("ROUNDSMAN_BACKBONES", str(tmp_path))
    (tmp_path / "resnet18.a1_in1k.safetensors").write_bytes(b"half a download")
    with pytest.raises(roundsman.RoundsmanError, match=r"cannot be built .*resnet18\.a1_in1k\.safetensors"):
        roundsman.teach("classify", floors, method="finetune", backbone="resnet18")
    monkeypatch.setattr(recipes, "find_spec", lambda name: None)
    with pytest.raises(roundsman.RoundsmanError, match="train extra"):
        roundsman.teach("classify", floors, method="small-cnn")
