"""One pan-tilt-zoom camera before gauges that differ only in their tags."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import roundsman
from roundsman.cameras.camera import Shot
from roundsman.demo.cameras import Turret
from roundsman.frames import Frame
from roundsman.frames.pictures import to_jpeg
from roundsman.geometry import Layout
from roundsman.scenes.dial_camera import DialCamera
from roundsman.scenes.gauge_wall import GaugeWall
from roundsman.site.judges import open_judge
from roundsman.site.judges.judge import Occasion
from roundsman.site.plans import plan_site
from roundsman.site.settings import Point
from roundsman.site.tour import Sight, Tour
from tests.served import Running, eventually, login, write_site

TAGGED, CLUTTERED, ALIKE = GaugeWall("tag"), GaugeWall("surroundings", seed=1), GaugeWall("nothing")
VALUES = (2.0, 5.0, 8.0)


def taught(folder, wall, place):
    return roundsman.teach("gauge", folder / str(place), **wall.write(folder / str(place), place, VALUES[place]))


@pytest.fixture
def yard(tmp_path, cameras):
    """The head, and a maker of the site."""
    rng = np.random.default_rng(0)
    views = {f"g{n}": [to_jpeg(TAGGED.frame(n, value, rng))] for n, value in enumerate(VALUES)}
    turret = Turret(views, travel_s=0.05, focus_s=0.05)
    camera = login(cameras.add("ptz", turret.picture, turret=turret))
    for place in range(len(VALUES)):
        taught(tmp_path, TAGGED, place).save(tmp_path / f"g{place}.rmodel")

    def site(presets=tuple(views), **keys):
        points = {
            n: {"camera": "ptz", "preset": p, "model": f"{n}.rmodel"} | keys
            for n, p in zip(views, presets, strict=True)
        }
        return write_site(tmp_path, cameras={"ptz": camera}, points=points)

    return turret, site


def test_a_missed_preset_is_tried_again_and_then_unknown_from_the_very_first_visit(yard):
    turret, folder = yard
    with Running(folder(("g0", "g1", "nowhere"))) as site:
        turret.misses += ["neighbour", "neighbour"]
        missed = site.post("/points/g0/trigger")
        assert (missed["verdict"], missed["value"], turret.at) == ("unknown", None, "g1")
        assert missed["reason"] == 'the camera was sent to preset "g0", and shows preset "g1"'
        turret.misses += ["stuck"]
        assert site.post("/points/g0/trigger")["value"] == pytest.approx(2, abs=0.1)
        assert turret.moves == 4
        assert 'no preset "nowhere"' in site.post("/points/g2/trigger")["reason"]
        assert site.post("/points/g1/trigger")["value"] == pytest.approx(5, abs=0.1)
        assert turret.moves == 5


def test_presets_that_are_always_due_are_visited_in_turn(yard):
    _, folder = yard
    with Running(folder(every="50ms")) as site:
        eventually(lambda: len(site.items("/points/g2/results")) >= 2)
        visits = sorted(
            (r["time"], r["point"], r["value"]) for n in range(3) for r in site.items(f"/points/g{n}/results")
        )
        assert [point for _, point, _ in visits[:6]] == ["g0", "g1", "g2"] * 2
        assert [value for *_, value in visits[:6]] == pytest.approx(VALUES * 2, abs=0.1)


def test_a_point_without_a_preset_on_a_camera_that_turns_is_refused(yard):
    folder = yard[1]()
    with pytest.raises(roundsman.RoundsmanError, match=r"points\.g1: other points turn the camera"):
        plan_site(folder, (folder / "site.toml").read_text().replace('preset = "g1"', ""))


def test_views_that_cannot_be_told_apart_are_reported_whatever_their_needles_showed(tmp_path):
    tour, rng = Tour(), np.random.default_rng(0)
    sights = [Sight(f"g{n}", [taught(tmp_path, ALIKE, n)], Layout(), tour) for n in range(2)]
    for place, sight in enumerate(sights):
        assert "cannot be told apart" in sight.visit(Frame(ALIKE.frame(place, VALUES[place], rng))).reason


def test_a_neighbour_that_no_point_looks_at_is_noticed_by_its_surroundings(tmp_path):
    sight, rng = Sight("g0", [taught(tmp_path, CLUTTERED, 0)], Layout(), Tour()), np.random.default_rng(0)
    assert [bool(sight.visit(Frame(CLUTTERED.frame(place, 5, rng)))) for place in (1, 0, 2)] == [True, False, True]


@pytest.mark.parametrize("keeps_labels", [True, False], ids=["", "an older model file"])
def test_a_neighbour_that_no_point_looks_at_is_noticed_by_its_tag(tmp_path, keeps_labels):
    taught(tmp_path, TAGGED, 1).save(tmp_path / "g1.rmodel")
    model, rng = roundsman.load(tmp_path / "g1.rmodel"), np.random.default_rng(0)
    sight = Sight("g1", [model if keeps_labels else replace(model, labels=None)], Layout(), Tour())
    assert sight.visit(Frame(TAGGED.frame(1, 7, rng))) is None
    doubt = sight.visit(Frame(TAGGED.frame(2, 7, rng)))
    assert doubt.missed
    assert doubt.reason.endswith('shows the label "03" in place of "02"')
    assert sight.visit(Frame(ALIKE.frame(1, 7, rng))).missed


def test_a_clock_and_a_display_are_no_labels(tmp_path):
    def frame(clock, shown):
        picture = ALIKE.frame(0, 5, np.random.default_rng(0))
        picture[90:400, 430:] = 235
        for text, y in ((clock, 130), (shown, 250), ("PUMP 7", 370)):
            cv2.putText(picture, text, (450, y), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (20, 20, 20), 3, cv2.LINE_AA)
        return picture

    for name, picture in (("a.png", frame("12:45:07", "372")), ("b.png", frame("12:45:07", "415"))):
        Image.fromarray(picture).save(tmp_path / name)
    model = roundsman.teach("gauge", tmp_path)
    assert [label.text for label in model.labels] == ["PUMP 7"]
    assert Sight("g0", [model], Layout(), Tour()).visit(Frame(frame("12:46:38", "398"))) is None


def test_a_gauge_that_is_replaced_by_one_with_another_range_is_not_read_on_the_old_scale(dial):
    judge = open_judge(Point(camera="pump", model=dial.model), {None: ("v", roundsman.load(dial.model))})
    [(old, view)], rng = DialCamera().mounts, np.random.default_rng(0)
    new = replace(old, scales=(replace(old.scales[0], values=(0, 5, 10, 15, 20, 25)),))
    seen = []
    for time_s, mounted in ((0, old), (100, new), (101, new), (102, old)):
        frame = Frame(DialCamera(((mounted, view),)).unsteady_frame([5], rng, 3))
        seen.append(judge.judge(frame, Occasion(Shot(time_s, lambda: None))).result)
    assert [result.value and round(result.value) for result in seen] == [5, None, None, 5]
    assert "numerals" in seen[1].reason


class Learning:
    """Two points whose models know no view."""

    def __init__(self, wall, states=(None, None)):
        tour, self._wall, self._rng = Tour(), wall, np.random.default_rng(0)
        self.sights = [Sight(f"g{n}", [], Layout(), tour, state) for n, state in enumerate(states)]

    def rounds(self, *shown):
        """Whether each point trusted its frame, in rounds in which the camera showed these places."""
        return [
            [
                not sight.visit(Frame(self._wall.frame(at, 5, self._rng)))
                for sight, at in zip(self.sights, each, strict=True)
            ]
            for each in shown
        ]


def test_a_view_is_trusted_once_three_visits_agree_and_still_after_a_restart():
    learning = Learning(CLUTTERED)
    trusted = learning.rounds((2, 1), (0, 1), (0, 1), (0, 1), (1, 0))
    assert trusted == [[False, False], [False, False], [False, True], [True, True], [False, False]]
    again = Learning(CLUTTERED, json.loads(json.dumps([sight.state for sight in learning.sights])))
    assert again.rounds((2, 2), (0, 1)) == [[False, False], [True, True]]


def test_a_head_that_was_stuck_while_learning_is_never_trusted_and_recovers_unaided():
    learning = Learning(TAGGED)
    assert not np.any(learning.rounds(*[(0, 0)] * 4))
    assert learning.rounds(*[(0, 1)] * 6)[-1] == [True, True]
    assert learning.rounds((1, 0)) == [[False, False]]
