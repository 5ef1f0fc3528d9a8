"""Thirty identical gauges before one pan-tilt-zoom camera."""

from pathlib import Path

import numpy as np

import roundsman
from benchmarks.harness import heading, row
from roundsman.demo.cameras import CameraServer, Turret
from roundsman.frames import Frame
from roundsman.frames.pictures import to_jpeg
from roundsman.scenes.gauge_wall import GaugeWall
from roundsman.site.tour import Sight, Tour
from tests.served import Running, login, write_site

PRESETS, SEED = 30, 3
VALUES = [round(0.5 + 0.3 * place, 1) for place in range(PRESETS)]  # so that a reading says which dial it is of
TWICE, ONCE = range(2, PRESETS, 5), range(4, PRESETS, 5)  # the visits at which moves go astray


def _taught(scratch: Path, wall: GaugeWall) -> list[Path]:
    paths = [scratch / f"{wall.differs}-{place}.rmodel" for place in range(PRESETS)]
    for place, path in enumerate(paths):
        if not path.exists():
            marks = wall.write(path.with_suffix(""), place, VALUES[place])
            roundsman.teach("gauge", path.with_suffix(""), **marks).save(path)
    return paths


def one_round(scratch: Path) -> None:
    """Each preset's very first visit, through a site and a simulated head that reports every miss as a success."""
    wall, rng = GaugeWall("tag", SEED), np.random.default_rng(0)
    views = {f"g{n}": [to_jpeg(wall.frame(n, value, rng))] for n, value in enumerate(VALUES)}
    turret = Turret(views, travel_s=0.05, focus_s=0.05)
    points = {
        f"g{n}": {"camera": "ptz", "preset": f"g{n}", "model": str(p)} for n, p in enumerate(_taught(scratch, wall))
    }
    outcomes: dict[str, list[str]] = {"Arrives": [], "Misses, then arrives": [], "Misses twice": []}
    with CameraServer() as server:
        camera = login(server.add("ptz", turret.picture, turret=turret))
        with Running(write_site(scratch / "round", cameras={"ptz": camera}, points=points)) as site:
            for place, value in enumerate(VALUES):
                misses = 2 if place in TWICE else 1 if place in ONCE else 0
                turret.misses.clear()
                turret.misses += ["neighbour" if place % 2 else "stuck"] * misses
                read = site.post(f"/points/g{place}/trigger")["value"]
                outcome = "unknown" if read is None else "own" if abs(read - value) < 0.15 else "wrong"
                list(outcomes.values())[misses].append(outcome)
    heading("A round of 30 presets", "The head", "Visits", "Its own dial's value", "Unknown", "A wrong value")
    for name, seen in outcomes.items():
        row(name, len(seen), *map(seen.count, ("own", "unknown", "wrong")))


def views(scratch: Path) -> None:
    """Every preset's frames against every preset's check, which is every miss that could happen."""
    columns = ("Views differ in", "Presets reported as alike", "Good visits to the rest, unknown", "Misses let through")
    heading("Every miss among 30 presets", *columns, "Let through if the neighbour is no point's")
    for differs in ("surroundings", "tag", "nothing"):
        wall, rng, tour = GaugeWall(differs, SEED), np.random.default_rng(1), Tour()
        models = [roundsman.load(path) for path in _taught(scratch, wall)]
        sights = [Sight(str(place), [model], model.layout, tour) for place, model in enumerate(models)]
        frames = [[Frame(wall.frame(place, value, rng)) for _ in range(3)] for place, value in enumerate(VALUES)]
        doubts = [[sight.doubt(frame) for frame in own] for sight, own in zip(sights, frames, strict=True)]
        rest = [each for each in doubts if not any(doubt and not doubt.missed for doubt in each)]
        pairs = [(asked, shown) for asked in range(PRESETS) for shown in range(PRESETS) if asked != shown]
        through = sum(sights[asked].doubt(frames[shown][0]) is None for asked, shown in pairs)
        alone = [Sight("1", [model], model.layout, Tour()) for model in models]
        strangers = sum(alone[n].doubt(frames[n - 1][1]) is None for n in range(PRESETS))
        unknown = f"{sum(doubt is not None for each in rest for doubt in each)} of {3 * len(rest)}"
        row(differs, PRESETS - len(rest), unknown, f"{through} of {len(pairs)}", f"{strangers} of {PRESETS}")
