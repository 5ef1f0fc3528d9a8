"""A part is judged by a whole picture of its own."""

import numpy as np
import pytest

from roundsman.cameras import listing
from roundsman.site.store.results import Search, read_results
from tests.simulated import SimulatedSite, scene, thermal_file

POINT = {"p": {"alarm": {"above": 70}}}
FOLDER = {"p": {"url": "p"}}


@pytest.mark.parametrize("share_ahead_s", [0, -300, 300])
@pytest.mark.parametrize("older_files", [0, 2 * listing.IN_TURN])
def test_a_trigger_is_not_answered_by_a_file_that_was_there_before(tmp_path, share_ahead_s, older_files):
    with SimulatedSite(tmp_path, POINT, FOLDER) as works:
        for number in range(older_files):
            (tmp_path / "p" / f"day {number}").mkdir()
        works.run(1)
        for serial in "abc":
            works.put("p", f"before {serial}.tif", thermal_file(23), -share_ahead_s)
            works.clock.advance(0.05)
            coming = works.site.points.start_trigger("p", serial=serial)
            works.clock.advance(0.05)
            works.put("p", f"{serial}.tif", thermal_file(120), -share_ahead_s)
            answer = works.answer(coming)
            assert (answer.verdict, answer.source) == ("fail", f"{serial}.tif")


def test_a_file_that_is_found_late_in_a_large_tree_answers_no_later_trigger(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "IN_TURN", 1)
    monkeypatch.setattr(listing, "LATELY_CHANGED", 1)
    with SimulatedSite(tmp_path, POINT, FOLDER) as works:
        for number in range(8):
            works.put("p", f"{number}.tif", thermal_file(23))
        works.run(12)
        for number in range(8):
            works.put("p", f"{number}.tif", thermal_file(23))
        works.clock.advance(0.05)
        assert "no picture came" in works.answer(works.site.points.start_trigger("p")).reason
        assert [each.verdict for each in works.results("p")].count("pass") == 16


def test_a_file_that_is_written_slowly_answers_the_trigger_that_it_followed(tmp_path):
    with SimulatedSite(tmp_path, POINT, FOLDER) as works:
        early, slow = thermal_file(23), thermal_file(120)
        works.put("p", "early.tif", early[:500])
        works.run(0.25, 0.25)
        coming = []
        for name, data in (("slow.tif", slow[:500]), ("quick.tif", thermal_file(23))):
            coming.append(works.site.points.start_trigger("p"))
            works.clock.advance(0.05)
            works.put("p", name, data)
            works.run(0.25, 0.25)
        works.put("p", "early.tif", early)
        works.run(2, 0.25)
        works.put("p", "slow.tif", slow)
        assert [works.answer(each).source for each in coming] == ["slow.tif", "quick.tif"]


@pytest.mark.parametrize(
    ("delay_s", "missed", "sources"),
    [(0.25, 2, ["0.tif", "1.tif", "", "", "4.tif"]), (3, None, [f"{number}.tif" for number in range(5)])],
)
def test_no_part_gets_the_next_one_s_picture(tmp_path, delay_s, missed, sources):
    """Parts come 2 s apart, after a first that is alone."""
    with SimulatedSite(tmp_path, POINT, FOLDER) as works:
        triggered_s, coming = [0, 6, 8, 10, 12], []
        for now_s in np.arange(0, 18, 0.25):
            if now_s in triggered_s:
                coming.append(works.site.points.start_trigger("p"))
            if now_s - delay_s in triggered_s and (number := triggered_s.index(now_s - delay_s)) != missed:
                works.put("p", f"{number}.tif", thermal_file(23))
            works.run(0.25, 0.25)
        assert [works.answer(each).source for each in coming] == sources


def test_a_file_keeps_the_serial_that_was_set_when_it_appeared(tmp_path):
    with SimulatedSite(tmp_path, POINT, FOLDER) as works:
        for serial in "abc":
            works.site.points.set_workpiece("p", None, serial, "PLC")
            works.clock.advance(0.05)
            works.put("p", f"{serial}.tif", thermal_file(23))
            works.clock.advance(0.05)
        works.run(5)
        found = read_results(works.site.store, Search("p")).items
        assert {each.result.source: each.serial for each in found} == {f"{serial}.tif": serial for serial in "abc"}


@pytest.mark.parametrize(("frozen_for_s", "passes"), [(0, 1), (70, 0)])
def test_one_picture_stands_for_one_part_at_most(tmp_path, frozen_for_s, passes):
    with SimulatedSite(tmp_path, POINT) as works:
        camera, trigger = works.cameras["p"], works.site.points.start_trigger
        camera.fault, camera.is_slow = "frozen", True
        works.run(frozen_for_s, 2)
        answers = [works.answer(trigger("p", serial=str(number))) for number in range(20)]
        assert {(each.verdict, each.reason) for each in answers[passes:]} == {
            ("unknown", "the camera gave the same picture as before")
        }
        assert camera.fetches < 50  # only the first waits for a new picture
        works.run(30)
        works.answer(trigger("p", serial="later"))
        assert len(works.calls("camera")) == 1
        camera.fault = None
        assert works.answer(trigger("p", serial="mended")).verdict == "pass"


def test_a_trigger_waits_for_a_camera_that_renews_its_picture_once_a_second(tmp_path):
    with SimulatedSite(tmp_path, POINT) as works:
        for _ in range(2):  # the same part may be asked for again
            assert works.answer(works.site.points.start_trigger("p", serial="before")).verdict == "pass"
            works.cameras["p"].fault = "frozen"
        camera, renewed_at = works.cameras["p"], works.clock.monotonic() + 1
        camera.is_slow, camera.spot_c, fetch = True, 120, camera.fetch

        def lagging(**options):
            camera.fault = "frozen" if works.clock.monotonic() < renewed_at else None
            return fetch(**options)

        camera.fetch = lagging
        assert works.answer(works.site.points.start_trigger("p", serial="a")).verdict == "fail"


def test_a_repeated_file_answers_only_its_first_trigger(tmp_path):
    with SimulatedSite(tmp_path, POINT, FOLDER) as works:
        data, verdicts = thermal_file(23), []
        for serial in "ab":
            coming = works.site.points.start_trigger("p", serial=serial)
            works.put("p", f"{serial}.tif", data)
            verdicts.append(works.answer(coming).verdict)
        assert verdicts == ["pass", "unknown"]


@pytest.mark.parametrize("way", ["posted", "triggered"])
def test_a_part_does_not_pass_by_the_first_of_two_pages(tmp_path, way):
    with SimulatedSite(tmp_path, POINT, FOLDER if way == "triggered" else {"p": {"url": "posted"}}) as works:
        if way == "posted":
            answer = works.post("p", thermal_file(23, 120))
        else:
            coming = works.site.points.start_trigger("p")
            works.put("p", "two.tif", thermal_file(23, 120))
            answer = works.answer(coming)
        assert (answer.verdict, "several pages" in answer.reason) == ("unknown", True)


def table(rows, columns=64):
    """Its hot spot is in the lower half."""
    celsius = np.tile(scene(23), (3, 3))[: columns * 3 // 4, :columns].copy()
    celsius[-15:-5, 28:38] = 120
    return "".join(",".join(f"{each:.2f}" for each in row) + "\n" for row in celsius[:rows]).encode()


@pytest.mark.parametrize(
    ("columns", "has_seen_one", "pause_s", "verdicts"),
    [
        (64, False, 10, ["fail"]),
        (64, True, 10, ["fail"]),
        (64, True, 60, ["unknown", "fail"]),
        (160, False, 60, ["unknown", "fail"]),
    ],
)
def test_a_table_is_not_judged_by_its_top_half(tmp_path, columns, has_seen_one, pause_s, verdicts):
    with SimulatedSite(tmp_path, {"p": POINT["p"] | {"zones": {}}}, FOLDER) as works:
        if has_seen_one:
            works.put("p", "first.csv", table(None, columns))
            works.run(3)
        works.put("p", "paused.csv", table(columns * 3 // 8, columns))
        works.run(pause_s)
        works.put("p", "paused.csv", table(None, columns))
        works.run(3)
        assert [each.verdict for each in works.results("p") if each.source == "paused.csv"] == verdicts


def test_a_camera_whose_tables_really_are_short_comes_to_be_believed(tmp_path):
    with SimulatedSite(tmp_path, {"p": POINT["p"] | {"zones": {}}}, FOLDER) as works:
        for number, wait_s in enumerate((35, 35, 3)):
            works.put("p", f"{number}.csv", table(110, 160))
            works.run(wait_s)
        assert [each.verdict for each in works.results("p")] == ["unknown", "fail", "fail"]
