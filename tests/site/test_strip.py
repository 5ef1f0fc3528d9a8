"""A strip's blocks, to the map of each coil."""

import csv
import io
import json
import pickle
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.cameras.camera import Shot
from roundsman.frames import Frame
from roundsman.geometry import Box
from roundsman.result import Finding
from roundsman.scenes.steel import render_strip
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Occasion
from roundsman.site.linesettings import Strip
from roundsman.site.plans import plan_site
from roundsman.site.settings import Point, Storage
from roundsman.site.store import Store
from roundsman.site.store.coils import delete_coils, read_coils, read_marks, write_coils
from roundsman.site.strip.blocks import Block
from roundsman.site.strip.coil import Coil, CoilChange, Mark
from roundsman.site.strip.seams import Seams
from tests.served import Running, eventually, write_site

LINES = 400


def bmp(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "BMP")
    return file.getvalue()


def blocks_of(count, *defects):
    strip, boxes = render_strip(np.random.default_rng(3), 600, count * LINES, defects)
    return np.split(strip, count), boxes


def places(marks, kind):
    return [(each["start_m"], each["end_m"]) for each in marks if each["kind"] == kind]


def test_a_coil_s_map_across_seams_losses_and_a_restart(tmp_path, steel):
    blocks, boxes = blocks_of(9, ("scratches", 60, LINES - 100), ("pits", 350, 2 * LINES - 100), ("crazing", 200, 3300))
    (inbox := tmp_path / "inbox").mkdir()
    strip = {"mm_per_px": 0.5, "mm_per_line": 2.5, "names": "{coil}_{block}"}  # a block is a metre
    point = {"camera": "line", "model": str(steel / "steel.rmodel"), "strip": strip}
    cameras = {"line": {"url": "inbox", "written_after": "0.05s"}}

    def put(name, data):
        (inbox / f"{name}.bmp").write_bytes(data)
        return eventually(lambda: [r for r in site.items("/points/strip/results") if r["source"] == f"{name}.bmp"])[0]

    with Running(write_site(tmp_path, cameras=cameras, points={"strip": point})) as site:
        assert [put(f"=A_7_{n}", bmp(blocks[n - 1]))["verdict"] for n in (1, 2)] == ["fail", "fail"]
        site.restart()  # in the middle of the pits
        put("=A_7_3", bmp(blocks[2]))
        assert put("=A_7_5", bmp(blocks[4]))["verdict"] == "pass"
        assert put("=A_7_6", bmp(blocks[5])[:5000])["serial"] == "=A_7"
        assert "dark" in put("=A_7_7", bmp(blocks[6] // 50))["reason"]
        assert "does not fit" in put("thumbnail", bmp(blocks[0]))["reason"]
        put("=A_7_8", bmp(blocks[7]))
        put("=A_7_9", bmp(blocks[8]))
        put("B_1", bmp(blocks[4]))
        put("C_3", bmp(blocks[7]))

        headless, clean, coil = site.items("/points/strip/coils")
        assert (clean["serial"], clean["verdict"], clean["length_m"], clean["width_mm"]) == ("B", "pass", 1, 300)
        assert not clean["end_checked"]
        assert "compare its length" in site.http.get(f"/points/strip/coils/{clean['id']}/marks.csv").text
        assert (headless["verdict"], headless["length_m"], headless["uninspected_m"]) == ("unknown", 3, 2)
        assert site.items("/points/strip/coils", serial="=A_7") == [coil]
        assert (coil["verdict"], coil["length_m"], coil["defects"], coil["uninspected_m"]) == ("fail", 9, 3, 3)
        assert coil["sustained_m_per_min"] > 0
        marks = site.items(path := f"/points/strip/coils/{coil['id']}/marks")
        assert places(marks, "gap") == [(3, 4), (5, 6), (6, 7)]
        defects = [each for each in marks if each["kind"] == "defect"]
        assert [each["label"] for each in defects] == ["scratches", "pits", "crazing"]
        for mark, box in zip(defects, boxes, strict=True):
            found = mark["left_mm"] / 0.5, mark["start_m"] * LINES, mark["right_mm"] / 0.5, mark["end_m"] * LINES
            assert found == pytest.approx(tuple(box), abs=50)

        first = site.get(path, limit=4)
        assert first["items"] + site.items(path, cursor=first["next"]) == marks
        rows = list(csv.DictReader(io.StringIO(site.http.get(f"{path}.csv").content.decode("utf-8-sig"))))
        assert [(row["serial"], row["kind"]) for row in rows] == [
            ("'=A_7", m["kind"]) for m in [{"kind": "coil"}, *marks]
        ]

        delete_coils(site.site.store, time.time() + 1)
        assert site.items("/points/strip/coils") == [headless]
        assert site.http.get(path).status_code == 404


def test_posted_blocks_stay_with_the_coil_last_named_and_a_restart_is_a_gap_of_unknown_length(tmp_path, steel):
    blocks, _ = blocks_of(4)
    point = {"camera": "line", "model": str(steel / "steel.rmodel"), "strip": {"mm_per_px": 2.5}}

    def post(block, **query):
        return site.http.post("/cameras/line/pictures", content=bmp(block), params=query).json()["items"][0]["serial"]

    with Running(write_site(tmp_path, cameras={"line": {"url": "posted"}}, points={"strip": point})) as site:
        site.http.put("/points/strip/workpiece", json={"serial": "A"})
        assert [post(blocks[0]), post(blocks[1], serial="B"), post(blocks[2])] == ["A", "B", "B"]
        site.restart()
        eventually(lambda: site.items("/points/strip/coils")[0]["unmeasured_gaps"])  # though no block may ever follow
        assert post(blocks[3]) == "B"
        new, old = site.items("/points/strip/coils")
        assert (old["verdict"], old["numbered"]) == ("unknown", False)
        assert (new["verdict"], new["length_m"], new["unmeasured_gaps"]) == ("unknown", 3, 1)


class Line:
    """A strip's judge, and the marks that a store would hold of its last coil. A block is a metre."""

    def __init__(self, steel, **strip):
        self._point = Point(camera="line", model="steel", strip={"mm_per_px": 2.5} | strip)
        self._models = {None: ("v", roundsman.load(steel / "steel.rmodel"))}
        self.judge, self.marks, self.coils = open_judge(self._point, self._models), [], {}

    def take(self, pixels, serial=None, at=1.0, **shot):
        judged = self.judge.judge(Frame(pixels), Occasion(Shot(at, lambda: None, **shot), serial=serial))
        self._store()
        return judged.result

    def interrupt(self):
        self.judge.interrupt()
        self._store()

    def restart(self, **strip):
        point = self._point.model_copy(update={"strip": self._point.strip.model_copy(update=strip)})
        self.judge = open_judge(point, self._models, json.loads(json.dumps(self.judge.state)))
        self._store()

    def _store(self):
        for change in pickle.loads(pickle.dumps(self.judge.take_coil_changes())):
            self.coil, self.marks[change.first :] = change.coil, change.marks
            self.coils[change.coil.id] = change.coil

    def gaps(self):
        return [(m.start_m, m.end_m if m.measured else None) for m in self.marks if m.kind == "gap"]


def test_a_camera_s_own_count_tells_of_lost_blocks_but_not_of_the_time_that_it_was_away(steel):
    line, (blocks, _) = Line(steel), blocks_of(4)
    line.take(blocks[0], sequence=0)
    line.take(blocks[1], sequence=3)
    line.interrupt()
    assert line.gaps() == [(1, 3), (4, None)]
    line.take(blocks[2], sequence=5)
    assert line.gaps() == [(1, 3), (4, None)]
    line.take(blocks[3], "next", sequence=7)
    assert (line.coil.serial, line.gaps()) == ("next", [(0, None)])


def test_a_camera_s_count_vouches_for_a_coil_s_end_and_begins_afresh_after_a_restart(steel):
    line, ([block], _) = Line(steel), blocks_of(1)
    for number, serial in ((0, "A"), (1, "B"), (3, "B")):
        line.take(block, serial, sequence=number)
    assert [(coil.verdict, coil.caveat is None) for coil in line.coils.values()] == [("pass", True), ("unknown", False)]
    line.restart()
    for number in range(4):  # this 2 is not the one that was lost
        line.take(block, "B", sequence=number)
    assert (line.coil.length_m, line.gaps()) == (7, [(1, 2), (3, None)])


@pytest.mark.parametrize(
    ("receipt", "away", "meanwhile", "following", "verdicts"),
    [
        (None, "restart", "unknown", "A_2", ["pass"]),
        (None, "restart", "unknown", "B_1", ["unknown", "pass"]),
        ("a file", "restart", "pass", "B_1", ["pass", "pass"]),
        ("a file", "interrupt", "unknown", "A_2", ["pass"]),
        ("a file", "interrupt", "unknown", "B_1", ["unknown", "pass"]),
    ],
)
def test_time_away_is_a_gap_until_the_numbers_rule_it_out(steel, receipt, away, meanwhile, following, verdicts):
    line, ([block], _) = Line(steel, names="{coil}_{block}"), blocks_of(1)
    line.take(block, name="A_1.png", receipt=receipt)
    getattr(line, away)()
    assert line.coil.verdict == meanwhile
    line.take(block, name=f"{following}.png", receipt=receipt)
    assert ([coil.verdict for coil in line.coils.values()], line.marks) == (verdicts, [])


def test_another_scale_in_mid_coil_leaves_neither_map_whole(steel):
    line, ([block], _) = Line(steel, names="{block}"), blocks_of(1)
    line.take(block, "A", name="1.png", receipt="a file")
    line.restart(mm_per_px=5)
    line.take(block, "A", name="2.png", receipt="a file")
    assert [(coil.verdict, coil.length_m) for coil in line.coils.values()] == [("unknown", 1), ("unknown", 2)]


def test_where_coils_count_from_0_a_first_block_of_1_is_the_second(steel):
    line, ([block], _) = Line(steel, names="{coil}_{block}"), blocks_of(1)
    for name in ("A_0", "A_1", "B_1"):
        line.take(block, name=f"{name}.png")
    assert line.gaps() == [(0, 1)]


def test_a_coil_that_was_not_counted_throughout_never_passes_and_a_break_in_its_rhythm_is_marked(steel):
    line, ([block], _) = Line(steel), blocks_of(1)
    for at in (0, 2, 4.1, 6, 8, 10, 14, 16):
        line.take(block, "A", at=at, name="block.png")
    assert line.gaps() == [(6, None)]
    for number in (1, 3, 4):  # the last number in a name is trusted only once it has gone up by one
        line.take(block, "B", name=f"{number}.png")
    assert (line.coil.verdict, line.coil.numbered, line.marks) == ("unknown", False, [])


def test_a_late_block_s_defect_is_put_in_its_place_and_a_repeated_one_s_is_not_counted_twice(steel):
    line, (blocks, _) = Line(steel, names="{block}"), blocks_of(4, ("pits", 200, 500), ("pits", 200, 1300))
    for number in (1, 3, 2, 4, 4):
        line.take(blocks[number - 1], name=f"{number}.png")
    assert (line.coil.length_m, [int(mark.start_m) for mark in line.marks if mark.label]) == (4, [1, 3])


def test_a_time_of_day_in_a_name_is_not_taken_for_a_count(steel):
    line, (blocks, _) = Line(steel), blocks_of(3)
    for name, block in zip(("120000.png", "120030.png", "120100.png"), blocks, strict=True):
        line.take(block, name=name)
    assert (line.coil.length_m, line.coil.numbered, line.marks) == (3, False, [])


def test_what_lies_beside_the_strip_is_left_out_and_a_strange_area_on_it_is_not_clean(steel):
    [block], _ = blocks_of(1)
    block[:, :150] = np.random.default_rng(0).integers(0, 2, (LINES, 1)) * 255
    cropped, whole = Line(steel, across=(0.25, 1)), Line(steel)
    assert (cropped.take(block).verdict, cropped.coil.width_mm) == ("pass", 1125)
    assert "pass" not in (whole.take(block).verdict, whole.coil.verdict)


def test_a_scratch_without_end_is_one_defect_and_takes_no_more_and_more_memory():
    seams, ended = Seams(), []
    for row in range(300):
        tiles = [Finding("scratch", 0.9, Box(100, 10 * row, 110, 10 * row + 15)), None, None]
        tiles[1] = Finding("pits", 0.9, Box(200, 10 * row, 230, 10 * row + 15)) if row in (100, 101) else None
        ended += seams.add([tiles])
        seams = Seams(json.loads(json.dumps(seams.state)))
        assert len(seams.state["tiles"]) < 40
    found = sorted((each.label, each.box) for each in ended + seams.close())
    assert found == [("pits", (200, 1000, 230, 1025)), ("scratch", (100, 0, 110, 3005))]


@pytest.mark.parametrize(
    ("names", "name", "block"),
    [
        ("{coil}_{block}", "2027/01/H 17_a_0042.PNG", Block("H 17_a", 42)),
        ("{coil}/top-{block}", "week 1/卷7/Top-9.jpg", Block("卷7", 9)),
        ("*-{coil}", "cam1-X12.jpg", Block("X12")),
        ("{coil}_{block}", "notes.png", Block(misnamed=True)),
    ],
)
def test_names(names, name, block):
    assert Block.of(Shot(0, lambda: None, name=name), Strip(mm_per_px=1, names=names)) == block


@pytest.mark.parametrize(
    ("strip", "url", "cause"),
    [
        ({"names": "{coil}{block}"}, "inbox", "something between"),
        ({"names": "{roll}_{block}"}, "inbox", "holds {coil}, {block} or both"),
        ({"across": [0.9, 0.1]}, "inbox", "left edge"),
        ({}, "http://127.0.0.1:9/picture", "gives single frames"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, steel, strip, url, cause):
    point = {"camera": "line", "model": str(steel / "steel.rmodel"), "strip": {"mm_per_px": 1} | strip}
    folder = write_site(tmp_path, cameras={"line": {"url": url}}, points={"strip": point})
    with pytest.raises(roundsman.RoundsmanError, match=f"points.strip.strip.*{cause}"):
        plan_site(folder, (folder / "site.toml").read_text())


def test_growing_marks_are_replaced_and_a_write_may_be_repeated_on_postgresql(tmp_path, postgres):
    coil, short, long = Coil(2**40, "A", None, 1.0, 1.0), Mark("gap", 0.5, 1, 1.0), Mark("gap", 0.5, 2, 1.0)
    pit = Mark("defect", 2.5, 2.6, 1.0, 10, 20, "pits", 0.9)
    changes = [("strip", CoilChange(coil, *each)) for each in ((0, (short, pit)), (0, (long,)), (1, (pit,)))]
    with closing(Store(tmp_path, Storage(database=postgres.new_database()))) as store:
        for some in (changes[:1], changes[1:], changes[1:], [("strip", CoilChange(replace(coil, id=2**41), 0, ()))]):
            with store.write() as connection:
                write_coils(connection, some)
        first = read_marks(store, "strip", coil.id, limit=1)
        assert first.items + read_marks(store, "strip", coil.id, cursor=first.next).items == [long, pit]
        assert read_coils(store, "strip", cursor=read_coils(store, "strip", limit=1).next).items == [coil]
        delete_coils(store, 2.0)
        assert read_marks(store, "strip", coil.id).items == []
