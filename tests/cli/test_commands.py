import csv
import shutil
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import typer
from PIL import Image

from roundsman.cli.app import app
from roundsman.scenes.steel import render_steel, write_steel


@pytest.fixture
def model(steel):
    return steel / "steel.rmodel"


def test_help_loads_nothing_heavy_and_inspecting_no_teaching_library(model, steel):
    for arguments, absent in (
        (["--help"], "numpy"),
        (["inspect", model, steel / "test/good"], "scipy|sklearn|matplotlib|onnx|av"),
    ):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "roundsman", *arguments], capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in imported
        assert not imported & set(absent.split("|"))


def test_teach_says_what_to_expect(run, steel, tmp_path):
    ran = run("teach", "classify", steel / "teach", "-o", tmp_path / "new/m.rmodel")
    assert ran.status == 0
    assert " of 240 " in ran.out
    assert (tmp_path / "new/m.rmodel").exists()


@pytest.mark.parametrize(("folders", "status"), [(["good"], 0), (["good", "pits"], 1), (["pits", "missing"], 2)])
def test_the_highest_exit_status_wins(run, model, steel, folders, status):
    assert run("inspect", model, *(steel / "test" / name for name in folders)).status == status


def test_json_follows_the_contract(run, model, steel):
    path = steel / "test/scratches/scratches_001.jpg"
    (record,) = run("inspect", model, path, "--json").records
    score, elapsed_ms = record["score"], record["elapsed_ms"]
    finding = {"label": "scratches", "score": score, "box": [0, 0, 200, 200], "zone": None, "value": None, "unit": None}
    assert record == {
        "source": str(path),
        "frame": 0,
        "verdict": "fail",
        "reason": None,
        "label": "scratches",
        "score": score,
        "value": None,
        "unit": None,
        "elapsed_ms": elapsed_ms,
        "findings": [finding],
    }
    assert 0.5 < score <= 1
    assert elapsed_ms > 0


def test_bad_inputs_are_unknown_in_their_place_and_the_rest_go_on(run, model, steel, tmp_path):
    pits, good = steel / "test/pits/pits_000.jpg", steel / "test/good/good_000.jpg"
    (tmp_path / "1.jpg").touch()
    (tmp_path / "2.jpg").write_bytes(pits.read_bytes()[:3000])
    (tmp_path / "3.png").write_text("hello")
    shutil.copy(pits, tmp_path / "4 钢板.JPG")
    Image.open(good).save(tmp_path / "5.tif", save_all=True, append_images=[Image.open(pits)])
    (tmp_path / "empty").mkdir()
    ran = run("inspect", model, tmp_path, tmp_path / "empty", good, "--json")
    said = [record["label"] or record["reason"] for record in ran.records]
    for text, part in zip(
        said, ["empty", "cut off", "not a JPEG", "pits", "good", "pits", "no pictures", "good"], strict=True
    ):
        assert part in text
    assert [record["frame"] for record in ran.records[4:6]] == [0, 1]


def test_a_sequence_is_taken_in_name_order(run, model, steel):
    files = [steel / f"test/good/good_00{number}.jpg" for number in (2, 0, 1)]
    assert [record["source"] for record in run("inspect", model, *files, "--sequence", "--json").records] == sorted(
        map(str, files)
    )


def test_an_interval_that_is_not_used_is_pointed_out(run, model, steel):
    given = "inspect", model, steel / "test/good", "--interval", 30
    assert ["no effect" in run(*given, *more).err for more in ([], ["--sequence"])] == [True, False]


def test_drawings_never_replace_an_input_or_each_other(run, model, steel, tmp_path):
    for folder in ("a", "b", "c/b"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(steel / "test/pits/pits_000.jpg", tmp_path / folder / "x.jpg")
    run("inspect", model, tmp_path, "--draw", tmp_path / "a")
    assert len(list(tmp_path.glob("a/*.drawn*.jpg"))) == 3
    assert (tmp_path / "a/x.jpg").read_bytes() == (steel / "test/pits/pits_000.jpg").read_bytes()


def test_names_stay_text_in_csv_and_on_the_terminal(run, tmp_path):
    write_steel(tmp_path / "d", 3, seed=0, labels=["good", "pits"])
    (tmp_path / "d/pits").rename(tmp_path / "d/=1+1")
    shutil.copy(tmp_path / "d/=1+1/pits_000.jpg", tmp_path / "@\x1b[2J.jpg")
    run("teach", "classify", "d", "-o", "m.rmodel", cwd=tmp_path)
    ran = run("inspect", "m.rmodel", "@\x1b[2J.jpg", "--csv", "r.csv", cwd=tmp_path)
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert (row["source"][:2], row["label"], row["verdict"]) == ("'@", "'=1+1", "fail")
    assert "\x1b" not in ran.out


def test_an_output_option_does_not_swallow_a_picture(run, model, steel, tmp_path):
    victim = shutil.copy(steel / "test/good/good_000.jpg", tmp_path / "a.jpg")
    assert run("inspect", model, "--csv", victim, steel / "test/good").status == 2
    assert victim.read_bytes() == (steel / "test/good/good_000.jpg").read_bytes()


def test_nor_does_a_plot_or_a_thermal_table_but_an_earlier_output_is_replaced(run, tmp_path):
    for name, hot_c in ("a", 60), ("b", 70):
        celsius = np.full((60, 80), 20.0)
        celsius[20:30, 20:30] = hot_c
        np.savetxt(tmp_path / f"{name}.csv", celsius, "%.1f", ",")
    Image.new("L", (8, 8)).save(tmp_path / "photo.jpg")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for output, cause in (
        (["--csv", "a.csv"], "holds no results"),
        (["--plot", "photo.jpg"], "is not a plot"),
        (["--plot", "plot.xlsx"], "name ends in"),
        (["--draw", "photo.jpg"], "photo.jpg is not a folder"),
    ):
        ran = run("thermal", *output, "b.csv", cwd=tmp_path)
        assert (ran.status, ran.out, cause in ran.err) == (2, "", True), ran.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    for _ in range(2):
        ran = run("thermal", "a.csv", "b.csv", "--limit", 80, "--csv", "r.csv", "--plot", "plot.jpg", cwd=tmp_path)
        assert ran.status == 0, ran.err


def test_a_model_that_could_not_be_saved_is_not_taught(run, tmp_path):
    (tmp_path / "models").touch()
    assert "models is not a folder" in run("teach", "anomaly", ".", "-o", "models/a/m.rmodel", cwd=tmp_path).err


def test_large_pictures_are_evaluated_in_tiles(run, model, tmp_path):
    for number in range(2):
        rng = np.random.default_rng(number)
        strip = np.hstack([render_steel(rng, "good")] * 3)
        (tmp_path / "good").mkdir(exist_ok=True)
        Image.fromarray(strip).save(tmp_path / f"good/{number}.png")
    [whole], [tiled] = (run("evaluate", model, tmp_path, "--json", *more).records for more in ([], ["--tile"]))
    in_tiles = run("inspect", model, tmp_path, "--tile", "--json").records
    assert whole["unknown"] == 2
    assert tiled["correct"] == sum(record["label"] == "good" for record in in_tiles) > 0


def test_an_option_means_the_same_in_every_command():
    helps = defaultdict(set)
    for command in typer.main.get_command(app).commands.values():
        for option in command.params:
            helps[option.opts[0]].add((option.metavar, option.help))
    assert {name for name, each in helps.items() if name.startswith("--") and len(each) > 1} == {"--output"}


def test_no_library_keeps_telemetry(run, model, steel, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(tmp_path))
    assert run("inspect", model, steel / "test/good", env=homes).status == 0
    assert list(tmp_path.iterdir()) == []


def test_a_reader_that_leaves_is_not_a_failed_part(model, steel):
    command = [sys.executable, "-m", "roundsman", "inspect", model, steel / "test/good"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["smell", "."], "no kind 'smell'"),
        (["thermal", "."], "thermal has nothing to teach"),
        (["classify", "nowhere"], "nowhere: no such"),
        (["classify", ".", "--zone", "a=0;0;1;1"], "numbers between commas"),
        (["classify", ".", "--zone", "0,0,1,1"], "needs a name"),
        (["classify", ".", "--zone", "a=0,0,1,1", "--zone", "a=0,0,1,1"], "twice"),
        (["anomaly", ".", "--zone", "a=0,0,1.2,1"], "outside the picture"),
        (["classify", ".", "--sensitivity", "2"], "--sensitivity does not apply to classify"),
        (["leak", ".", "--range", "0", "1"], "--range does not apply to leak"),
        (["anomaly", "."], "holds no pictures"),
    ],
)
def test_a_wrong_call_gets_one_line(run, tmp_path, arguments, cause):
    ran = run("teach", *arguments, "-o", "m.rmodel", cwd=tmp_path)
    (line,) = ran.err.splitlines()
    assert cause in line
    assert (ran.status, list(tmp_path.iterdir())) == (2, [])
