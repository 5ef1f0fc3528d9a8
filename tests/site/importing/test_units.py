# ruff: noqa: RUF001
"""Units in a table's headings and cells."""

import shutil

import pytest

from roundsman.errors import RoundsmanError
from roundsman.site.importing.applying import import_into_folder
from roundsman.site.plans import plan_site
from roundsman.site.sitefile import read_settings, read_text
from tests.served import write_site

FAHRENHEIT = "Above (°F)", "Above °F", "above_f", "Above [deg F]", "Above (ºF)", "Above in °F"
MINUTES = "Every (min)", "Every (in minutes)", "Interval, min.", "every_min"


@pytest.fixture
def folder(tmp_path, dial):
    """With a thermal point, a gauge that reads bar, and a gauge that is not taught yet."""
    points = {"hot": {"kind": "thermal"}, "dial": {"model": dial.model}, "new": {"kind": "gauge"}}
    points = {name: point | {"camera": "c"} for name, point in points.items()}
    return write_site(tmp_path, cameras={"c": {"url": "posted"}}, points=points)


def imported(folder, headings, *rows):
    table = "\n".join([f"point;{headings}", *rows])
    preview = import_into_folder(folder, table.encode(), "t.csv", apply=True)
    [line] = preview.lines
    return line


@pytest.mark.parametrize(
    ("headings", "row", "settings"),
    [
        *((each, "hot;160", {"above": "71.1111 °C"}) for each in (*FAHRENHEIT, "上限（℉）", "上限/华氏度")),
        ("Above", "hot;160 °F", {"above": "71.1111 °C"}),
        ("Above (°F)", "hot;70℃", {"above": "70 °C"}),
        ("Above;Unit", "hot;160;°F", {"above": "71.1111 °C"}),
        ("Above;Unit", "hot;160;Boiler 2", {"above": "160 °C"}),
        ("Above;Every", ";°F;min\nhot;160;5", {"above": "71.1111 °C", "every": "5m"}),
        ("Above (°C);Below (°F)", "hot;70,5;-4", {"above": "70.5 °C", "below": "-20 °C"}),
        ("Above (°C);Deadband (°F)", "hot;70;9", {"above": "70 °C", "deadband": "5 °C"}),
        ("Above;Deadband (K)", "hot;70;2", {"above": "70 °C", "deadband": "2 °C"}),
        *((each, "hot;212", {"limit_c": "100 °C"}) for each in ("Limit (°F)", "limit_c (°F)")),
        ("Above °C;High-high (°F)", "hot;70;212", {"above": "70 °C", "urgent_above": "100 °C"}),
        ("limit_c", "hot;90", {"limit_c": "90 °C"}),
        *((each, "hot;5", {"every": "5m"}) for each in (*MINUTES, "间隔(分钟)", "间隔【分】", "间隔（单位：分钟）")),
        ("间隔（小时）;延时（毫秒）", "hot;2;500", {"every": "2h", "after": "0.5s"}),
        ("间隔;Delay (min)", "hot;5分钟;30 s", {"every": "5m", "after": "30s"}),
        ("Every (min)", "hot;1h30m", {"every": "90m"}),
        ("Above (bar)", "dial;6", {"above": "6 bar"}),
        ("Above (psi);Below (MPa)", "dial;100;0,1", {"above": "6.89476 bar", "below": "1 bar"}),
        ("Above (bar);Below (kPa)", "new;6;50", {"above": "6 bar", "below": "0.5 bar"}),
        ("Above", "new;6", {"above": "6"}),
    ],
)
def test_a_unit_is_heeded_and_the_preview_shows_what_is_stored(folder, headings, row, settings):
    line = imported(folder, headings, row)
    assert (line.problem, line.settings) == (None, settings)
    point = read_settings(folder).points[line.point]
    assert (point.alarm.above, point.alarm.below, point.limit_c) == (line.above, line.below, line.limit_c)
    assert point.every == line.every_s
    assert imported(folder, headings, row).outcome == "same"


@pytest.mark.parametrize(
    ("headings", "row", "cause"),
    [
        ("Above (bar)", "hot;6", "above: its unit is bar, and this point reads °C"),
        ("Above %", "dial;60", "above: its unit is %, and this point reads bar"),
        ("Above (°F);Deadband", "hot;160;9", "deadband: it may be in °F or in °C"),
        ("Above (K)", "hot;15", "K may mean a temperature or a rise"),
        ("Above (ΔT)", "hot;15", "its unit is ΔT"),
        ("Above (°C/bar)", "new;6", "the unit °C/bar is not known"),
        ("Below (min)", "new;6", "the unit min is not known"),
        ("Above (°C);Unit", "hot;160;°F", "its heading says °C, and the row's unit is another"),
        ("Every (Stunden)", "hot;2", "every: Stunden is not a unit of time"),
        ("Every (Hz)", "hot;2", "every: Hz is not a unit of time"),
        ("Every (1/s)", "hot;2", "is not a unit of time"),
        ("Above", "dial;6,5 atü", "the cell is not a plain number"),
    ],
)
def test_a_unit_that_cannot_be_heeded_refuses_its_row(folder, headings, row, cause):
    text = read_text(folder)
    assert cause in imported(folder, headings, row).problem
    assert read_text(folder) == text


def test_a_dial_that_is_later_taught_in_another_unit_is_refused(folder, dial):
    imported(folder, "Above (psi)", "new;90")
    shutil.copy(dial.model, folder / "new.rmodel")
    with pytest.raises(RoundsmanError, match="its limits are in psi, and it reads bar"):
        plan_site(folder, read_text(folder).replace('kind = "gauge"', 'model = "new.rmodel"'))


def test_the_command_shows_the_limits(folder, run):
    (folder / "t.csv").write_text("point,Above (°F),间隔(分钟)\nhot,160,5\n")
    assert "above 71.1111 °C, every 5m" in run("import", folder, folder / "t.csv").out
