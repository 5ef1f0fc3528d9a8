import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

import roundsman
from roundsman.frames import read_frame
from roundsman.reports.drawing import COLOURS, draw_result
from roundsman.reports.fonts import font_for
from roundsman.scenes.panel import ZONES, write_panels

MARKUP = "<img src=x onerror=alert(1)> $a_{$"


def in_browser(path):
    """The page as Chromium has parsed it."""
    browser = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    quiet += ["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={path.parent / 'profile'}"]
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, "--headless", *quiet, *as_root, "--dump-dom", path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.fixture(scope="module")
def muddled(steel, tmp_path_factory):
    """The test pictures, with two mislabelled, one that taught the model, and one of a class that it lacks."""
    folder = shutil.copytree(steel / "test", tmp_path_factory.mktemp("muddled") / "test")
    for number in (0, 1):
        shutil.move(folder / f"pits/pits_00{number}.jpg", folder / "patches")
    shutil.copy(steel / "teach/good/good_020.jpg", folder / "good/renamed.jpg")
    (folder / MARKUP).mkdir()
    shutil.move(folder / "crazing/crazing_000.jpg", folder / MARKUP)
    (folder / "scratches").rename(folder / "Scratches")
    return folder


def test_classify_figures(run, steel, muddled):
    ran = run("evaluate", steel / "steel.rmodel", muddled, "--json")
    (figures,) = ran.records
    assert (figures["pictures"], figures["correct"]) == (49, 46)
    assert figures["accuracy_interval"][0] < figures["accuracy"] < figures["accuracy_interval"][1]
    assert (figures["classes"]["pits"]["precision"], figures["classes"]["patches"]["recall"]) == (6 / 8, 8 / 10)
    assert "taught from 1 of these 49" in ran.err


def test_the_classify_report_is_self_contained_and_names_stay_text(run, steel, muddled, tmp_path):
    assert run("evaluate", steel / "steel.rmodel", muddled, "--report", tmp_path / "r.html").status == 0
    page = in_browser(tmp_path / "r.html")
    assert re.findall(r'<img src="(data:image/\w+|[^"]*)', page) == ["data:image/jpeg"] * 3 + ["data:image/svg"] * 2
    assert "<td>&lt;img src=x" in page
    for text in ("Confusion matrix", "pits_000.jpg, labelled patches", "PCA", "t-SNE"):
        assert text in unescape(page)


def test_pass_fail_figures_and_report(tmp_path):
    write_panels(tmp_path / "train", {"good": 20}, seed=1)
    write_panels(tmp_path / "test", {"good": 6, "run": 5}, seed=2, masks=tmp_path / "ground_truth")
    (tmp_path / "test/run/run_004.jpg").rename(tmp_path / "test/good/really_bad.jpg")
    (tmp_path / "test/good/good_000.jpg").rename(tmp_path / "test/run/really_good.jpg")
    evaluation = roundsman.evaluate(roundsman.teach("anomaly", tmp_path, zones=ZONES, sensitivity=0.7), tmp_path)
    figures = evaluation.to_dict()
    assert (figures["escapes"], figures["false_rejects"], figures["caught"]) == (1, 1, 4)
    assert (figures["zones"]["surface"]["caught"], figures["zones"]["lower edge"]["caught"]) == (4, 0)
    assert 0.6 < figures["auroc"] < 1
    assert figures["pixel_auroc"] > 0.95
    evaluation.write_report(tmp_path / "r.html")
    page = in_browser(tmp_path / "r.html")
    assert page.count("data:image/svg") == 4
    assert page.index("really_good.jpg") < page.index("<h2>False rejects") < page.index("really_bad.jpg")


def test_a_drawing_shows_the_verdicts_colour(steel):
    model = roundsman.load(steel / "steel.rmodel")
    for frame in map(
        read_frame, [steel / "test/good/good_000.jpg", steel / "test/pits/pits_000.jpg", np.zeros((1, 900), np.uint8)]
    ):
        result = model.inspect(frame, explain=True)
        assert tuple(draw_result(frame, result)[1, 1]) == COLOURS[result.verdict]


@pytest.mark.parametrize("pair", ["жщ", "划痕"])
def test_labels_get_a_font_that_has_their_letters(pair):
    if (
        not pair.isascii()
        and pair > "\u3000"
        and not (shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=zh"]))
    ):
        pytest.skip("needs a font for Chinese")
    font = font_for(f"FAIL {pair}", 20)
    assert bytes(font.getmask(pair[0])) != bytes(font.getmask(pair[1]))  # two missing letters would be the same box
