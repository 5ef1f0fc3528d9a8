"""Rendered panels on a paint line."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import roundsman
from benchmarks.harness import heading, row
from roundsman.demo.cameras import CameraServer
from roundsman.frames import Frame
from roundsman.frames.pictures import to_jpeg
from roundsman.inspections.model import Model
from roundsman.progress import in_parallel
from roundsman.records import Record
from roundsman.result import Result, Verdict
from roundsman.scenes.panel import FLAWS, PAINT, ZONES, render_panel, write_panels
from roundsman.site.drift import BASELINE_PARTS, Drift
from roundsman.site.fixture import EmptyPicture, Fixture
from roundsman.site.plans import version_of
from tests.served import Running, login, write_site

PAINTS = {"red": PAINT, "blue": (40, 70, 160), "green": (40, 130, 70)}
TRIGGERS, CALLERS = 1000, 4
STEADY_PARTS, LINES, LINE_PARTS = 160, 30, 1000
LEVELS, AT_EACH_LEVEL = np.linspace(0, 0.11, 12), 20  # the strength of orange peel, of which 1 is a plain flaw


def triggers(scratch: Path) -> None:
    """Callers trigger at once, while an operator keeps changing the part type that a trigger without one would get."""
    rng, models = np.random.default_rng(0), {}
    for name, paint in PAINTS.items():
        for label in ("good", "pooling"):
            (folder := scratch / name / label).mkdir(parents=True)
            for number in range(30):
                picture = render_panel(rng, None if label == "good" else label, paint=paint)[0]
                Image.fromarray(picture).save(folder / f"{number}.jpg")
        models[name] = scratch / f"{name}.rmodel"
        roundsman.teach("classify", scratch / name).save(models[name])
    versions = {name: version_of(path) for name, path in models.items()}
    asked = rng.choice([*PAINTS, "RED", "yellow"], TRIGGERS, p=(0.3, 0.3, 0.3, 0.05, 0.05)).tolist()
    point = {"camera": "booth", "models": {name: str(path) for name, path in models.items()}}
    with CameraServer() as server:
        camera = login(server.add("booth", [to_jpeg(render_panel(rng)[0]) for _ in range(5)]))
        with Running(write_site(scratch / "triggers", cameras={"booth": camera}, points={"paint": point})) as site:

            def trigger(number: int) -> dict:
                if number % 10 == 0:
                    site.http.put(
                        "/points/paint/workpiece", json={"part_type": list(PAINTS)[number % 3]}
                    ).raise_for_status()
                return site.post("/points/paint/trigger", part_type=asked[number], serial=str(number))

            with ThreadPoolExecutor(CALLERS) as callers:
                answers = list(callers.map(trigger, range(TRIGGERS)))
            stored = {each["serial"]: each for each in site.items("/points/paint/results", limit=TRIGGERS)}
    wrong = sum(
        any(
            (each["model"], each["serial"]) != (versions.get(asked[n].lower()), str(n))
            for each in (answer, stored[str(n)])
        )
        for n, answer in enumerate(answers)
    )
    untaught = [answer["verdict"] for answer, name in zip(answers, asked, strict=True) if name == "yellow"]
    heading("Mixed part types", "Triggers", "Stored", "With a wrong model or serial", "Of an untaught type, unknown")
    row(TRIGGERS, len(stored), wrong, f"{untaught.count('unknown')} of {len(untaught)}")


def empty(scratch: Path) -> None:
    """By the pictures alone. A running point asks its model as well."""
    rng = np.random.default_rng(7)
    groups = {
        "The empty fixture": lambda n: render_panel(rng, paint=None),
        "Good and flawed parts": lambda n: render_panel(rng, [None, *FLAWS][n % 6]),
        "Parts of any colour": lambda n: render_panel(rng, paint=tuple(rng.integers(0, 256, 3))),
        "Parts as grey as the fixture": lambda n: render_panel(rng, paint=(int(rng.integers(150, 175)),) * 3),
    }
    fixture = Fixture([EmptyPicture.of(Frame(render_panel(rng, paint=None)[0]), [])])
    heading("The empty fixture, taught from one picture", "Frames of", "Taken for empty")
    for name, render in groups.items():
        row(name, f"{sum(fixture.looks_empty(Frame(render(n)[0])) for n in range(40))} of 40")


@cache
def _anomaly_model(scratch: Path) -> Model:
    return roundsman.teach("anomaly", write_panels(scratch / "panels", {"good": 30}, seed=4), zones=ZONES)


def _hazed(seed: int, level: float) -> bytes:
    rng = np.random.default_rng([8, seed])
    return to_jpeg(render_panel(rng, "orange_peel" if level else None, strength=level)[0], 92)


def drift(scratch: Path) -> None:
    """Real scores of rendered parts, drawn again and again to make many lines."""
    model, rng = _anomaly_model(scratch), np.random.default_rng(0)
    levels = [0.0] * STEADY_PARTS + [level for level in LEVELS[1:] for _ in range(AT_EACH_LEVEL)]
    results = list(in_parallel(lambda each: model.inspect(_hazed(*each)), enumerate(levels)))
    by_level = [[r for r, at in zip(results, levels, strict=True) if at == level] for level in LEVELS]

    def run(steps: np.ndarray) -> tuple[list[int], list[Result]]:
        """The parts at which a warning began, and all parts' results."""
        charts, began, parts = Drift({None: "model"}), [], []
        for number, step in enumerate(steps):
            among = by_level[int(step + rng.random())]  # between two levels, either in proportion
            parts.append(replace(among[rng.integers(len(among))]))
            before = charts.standing
            charts.step(Record(0, "paint", number, parts[-1], "model"), None)
            began += [number] if charts.standing and not before else []
        return began, parts

    false = sum(len(run(np.zeros(BASELINE_PARTS + LINE_PARTS))[0]) for _ in range(LINES))
    shares = [np.mean([each.verdict is Verdict.FAIL for each in group]) for group in by_level]
    print(f"\nOn steady lines: {false} drift warnings in {LINES * LINE_PARTS:,} parts.")
    print("Parts that fail at each level:", ", ".join(f"{share:.0%}" for share in shares))
    columns = ("Parts until half fail", "Lines warned by then", "Median part of the warning", "Parts failed before it")
    heading("Orange peel creeping in", *columns)
    half = next(step for step, share in enumerate(shares) if share >= 0.5)
    for length in (100, 300, 1000):
        runs = [
            run(np.r_[np.zeros(BASELINE_PARTS), np.linspace(0, half, length, endpoint=False)]) for _ in range(LINES)
        ]
        warned = [(began[0], parts[BASELINE_PARTS : began[0]]) for began, parts in runs if began]
        failed = np.median([sum(each.verdict is Verdict.FAIL for each in parts) for _, parts in warned])
        row(
            length,
            f"{len(warned)} of {LINES}",
            f"{np.median([at for at, _ in warned]) - BASELINE_PARTS:.0f}",
            f"{failed:g}",
        )
