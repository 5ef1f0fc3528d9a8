import csv
import json

import numpy as np
import pytest
from PIL import Image

from roundsman.scenes.dial import Dial
from roundsman.scenes.dial_camera import DialCamera, write_dials
from roundsman.scenes.dial_scene import View, render_dial


def test_reads_photos_and_one_bad_file_stops_nothing(run, tmp_path):
    (tmp_path / "a.jpg").write_text("broken")
    Image.fromarray(render_dial(value=4.2)).save(tmp_path / "b.png")
    ran = run("gauge", tmp_path / "a.jpg", tmp_path / "b.png", "--json", "--range", 0, 10, "--draw", tmp_path / "drawn")
    assert ran.status == 2
    assert [(each["verdict"], each["value"]) for each in ran.records] == [
        ("unknown", None),
        ("pass", pytest.approx(4.2, abs=0.1)),
    ]
    assert (tmp_path / "drawn" / "b.drawn.jpg").exists()


def test_teaches_evaluates_and_traces(run, tmp_path):
    model, report = tmp_path / "gauge.rmodel", tmp_path / "report.html"
    assert run("teach", "gauge", write_dials(tmp_path / "teach", 3), "-o", model).status == 0

    test = write_dials(tmp_path / "test", 5, seed=1)
    (test / "cut.jpg").write_text("broken")
    with (test / "readings.csv").open("a") as table:
        table.write("cut.jpg,5\n000.jpg,0\n")
    figures = json.loads(run("evaluate", model, test, "--json", "--report", report).out)
    counts = [figures[key] for key in ("pictures", "within_2_percent", "unknown", "off_by_over_5_percent")]
    assert counts == [7, 5, 1, 1]
    assert "cut.jpg" in report.read_text("utf-8")

    values = np.linspace(1, 9, 5)
    first, *rest = (Image.fromarray(DialCamera().frame([value])) for value in values)
    first.save(tmp_path / "clip.gif", save_all=True, append_images=rest, duration=500)
    ran = run(
        "inspect", model, tmp_path / "clip.gif", "--csv", tmp_path / "trace.csv", "--plot", tmp_path / "trace.svg"
    )
    with (tmp_path / "trace.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert ran.status == 0
    assert [float(row["value"]) for row in rows] == pytest.approx(values, abs=0.08)
    assert float(rows[-1]["time_s"]) == 2
    assert "Time (s)" in (tmp_path / "trace.svg").read_text("utf-8")


def test_zones_name_their_dials_and_ignored_dials_are_left_out(run, tmp_path):
    camera = DialCamera(((Dial(), View((170, 200), 115)), (Dial(), View((470, 260), 130))))
    Image.fromarray(camera.frame([3, 8])).save(photo := tmp_path / "pair.png")

    def read(*options):
        ran = run("gauge", photo, "--json", *options)
        (record,) = ran.records
        return ran.status, [(each["zone"], each["value"] and round(each["value"])) for each in record["findings"]]

    inlet = ("--zone", "inlet=0,0,0.5,1")
    assert read(*inlet, "--zone", "outlet=0.5,0,1,1") == (0, [("outlet", 8), ("inlet", 3)])
    assert read(*inlet, "--zone", "roof=0,0,1,0.1") == (2, [("inlet", 3), ("roof", None)])
    assert read("--ignore", "0.5,0,1,1") == (0, [(None, 3)])
    refused = run("gauge", photo, "--zone", "inlet=0,0,320,480")
    assert (refused.status, refused.out) == (2, "")
    assert "not pixels" in refused.err
