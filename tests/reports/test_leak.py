import json

import pytest

import roundsman
from roundsman.scenes.floor import FLOOR_ZONE, write_floor


@pytest.fixture(scope="module")
def floor(tmp_path_factory, run):
    folder = write_floor(tmp_path_factory.mktemp("floor"))
    zone = f"floor={','.join(map(str, FLOOR_ZONE))}"
    assert run("teach", "leak", folder / "teach", "--zone", zone, "-o", folder / "floor.rmodel").status == 0
    return folder


def test_evaluate_counts_frames_alone_and_in_sequence(floor, run):
    ran = run("evaluate", floor / "floor.rmodel", floor / "test", "--json", "--report", floor / "report.html")
    figures = json.loads(ran.out)
    assert figures["dry"] == {"frames": 12, "pass": 12, "fail": 0, "unknown": 0}
    assert figures["wet"] == {"frames": 12, "pass": 0, "fail": 12, "unknown": 0}
    assert (figures["sequence"]["frames_to_alarm"], figures["sequence"]["false_alarms"]) == (4, 0)
    assert figures["outline_iou"] > 0.75
    assert "The faintest leaks found" in (floor / "report.html").read_text()


def test_wet_frames_labelled_dry_count_as_one_false_alarm(floor):
    evaluation = roundsman.evaluate(roundsman.load(floor / "floor.rmodel"), floor / "test" / "wet")
    assert (evaluation.figures["false_alarm_rate"], evaluation.figures["sequence"]["false_alarms"]) == (1, 1)
    assert "no wet frames" in evaluation.warnings[0]


def test_the_command_line_follows_a_sequence(floor, run):
    ran = run("inspect", floor / "floor.rmodel", floor / "test" / "dry", floor / "test" / "wet", "--sequence", "--json")
    assert [record["verdict"] for record in ran.records] == ["pass"] * 12 + ["unknown"] * 3 + ["fail"] * 9
    assert ran.records[-1]["findings"][0]["growth_px_per_min"] > 0
