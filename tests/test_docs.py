"""The manual's examples: all are parsed, and those that need no camera or server are run, on renders."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import av
import numpy as np
import pytest
import typer
from PIL import Image

from roundsman.cli.app import app
from roundsman.frames import read_frame
from roundsman.scenes import catenary, panel
from roundsman.scenes.dial_camera import write_dials
from roundsman.scenes.floor import write_floor
from roundsman.scenes.steel import render_strip
from roundsman.site.settings import AlarmRule, Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "", "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("roundsman ")]


@each_page
def test_every_command_section_and_link_exists(page):
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command, words = command.commands[words[0]], words[1:]
        command.make_context("roundsman", words)

    for text in blocks(page, "toml"):
        if text.startswith("alarm ="):
            for line in text.splitlines():
                AlarmRule(**tomllib.loads(line)["alarm"])
        else:
            Settings.model_validate(tomllib.loads(text))

    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], path


def steel_files(folder, steel):
    for name, source in {"pictures": "teach", "new-pictures": "test", "other-labelled-pictures": "test"}.items():
        (folder / name).symlink_to(steel / source)
    shutil.copy(steel / "test/scratches/scratches_000.jpg", folder / "a.jpg")
    Image.fromarray(render_strip(np.random.default_rng(0), 600, 400)[0]).save(folder / "coil.png")
    panel.write_panels(folder / "panels", {"good": 6, "run": 6}, seed=1)


def part_files(folder, _):
    panel.write_panels(folder / "labelled", {"good": 2, "run": 2}, seed=2)
    (folder / "good-parts").symlink_to(panel.write_panels(folder / "panels-taught", {"good": 12}, seed=1) / "good")
    (folder / "todays-parts").symlink_to(folder / "labelled")


def gauge_files(folder, _):
    pictures = sorted(write_dials(folder / "dials", 3, seed=1).glob("*.jpg"))
    if not (folder / "frames").exists():
        (folder / "frames").symlink_to(folder / "dials")
    shutil.copy(pictures[0], folder / "photo.jpg")
    write_dials(folder, 2, seed=2)
    with av.open(folder / "night.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=1, width=640, height=480, bit_rate=2_000_000)
        for frame in [*(av.VideoFrame.from_ndarray(read_frame(each).rgb, "rgb24") for each in pictures), None]:
            video.mux(stream.encode(frame))


def floor_files(folder, _):
    write_floor(folder / "floor")
    for name, source in {"dry-frames": "teach", "today": "test/dry", "labelled": "test"}.items():
        if not (folder / name).exists():  # the README needs no labelled floors, and has labelled parts
            (folder / name).symlink_to(folder / "floor" / source)


def thermal_files(folder, _):
    (folder / "frames").symlink_to(catenary.write_lines(folder / "lines", 2, seed=2) / "images")
    for name in ("panel.jpg", "flir.jpg"):  # a file is known by what it holds, and not by its name
        shutil.copy(folder / "frames/line_000.tiff", folder / name)
    shutil.copy(ROOT / "tests/released/format-1/detect.rmodel", folder / "clamps.rmodel")


@pytest.mark.parametrize(
    ("page", "files"),
    [
        ("README.md", [steel_files, part_files, floor_files, thermal_files, gauge_files]),
        ("docs/reference.md", [steel_files]),
        ("docs/classify.md", [steel_files]),
        ("docs/anomaly.md", [part_files]),
        ("docs/gauges.md", [gauge_files]),
        ("docs/leaks.md", [floor_files]),
        ("docs/thermal.md", [thermal_files]),
        ("docs/site.md", []),
    ],
)
def test_the_examples_run(page, files, run, steel, tmp_path, monkeypatch):
    for write in files:
        write(tmp_path, steel)
    monkeypatch.chdir(tmp_path)
    # These wait for a person, or give the marks of one real dial.
    runnable = [words for words in commands(ROOT / page) if not {"serve", "add", "demo", "--mark"} & set(words)]
    for words in runnable:
        ran = run(*words)
        assert "error" not in ran.err, (words, ran.err)
        assert ran.status == 0 or re.search(r"\d+ passed, \d+ failed", ran.err), (words, ran.out, ran.err)
        assert "cannot be read" not in ran.out, (words, ran.out)
    for code in blocks(ROOT / page, "python"):
        exec(code, {"roundsman": __import__("roundsman"), "frame": np.zeros((272, 480, 3), np.uint8), "seconds": 0})
    assert runnable or blocks(ROOT / page, "python")
