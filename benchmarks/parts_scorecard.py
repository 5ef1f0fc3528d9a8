"""Whether bad parts pass: six public sets and harder copies of them, at the default threshold, beside PatchCore."""

import argparse
import logging
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import roundsman
from benchmarks.harness import describe_machine, heading, link_files, median_ms, row, run_peer
from benchmarks.parts_constants import Strengths, left_out_rows
from benchmarks.parts_sets import COPIES, SETS, TAUGHT_FROM, PartSet, copy_of, drawn, drifted, repainted, steel_surface
from roundsman.frames import read_frame
from roundsman.inspections.anomaly.model import AnomalyModel
from roundsman.inspections.anomaly.scoring import Fusion
from roundsman.metrics.rates import auroc
from roundsman.progress import in_parallel

PAINTS = {
    "green": {"hue_turn_deg": -100},
    "red": {"hue_turn_deg": 140},
    "violet": {"hue_turn_deg": 30},
    "a greener blue": {"hue_turn_deg": -15},
    "grey": {"saturation": 0},
    "a paler blue": {"saturation": 0.6},
    "a lighter blue": {"value": 1.5},
}
RATES = ("Caught", "Escapes", "False rejects", "Unknown: good, bad", "AUROC")


@dataclass(frozen=True)
class Run:
    """One model, and its results on a set's test pictures."""

    model: AnomalyModel
    good: Sequence[roundsman.Result]
    bad: Sequence[roundsman.Result]
    strengths: Strengths

    @classmethod
    def on(cls, parts: PartSet, seed: int) -> "Run":
        with tempfile.TemporaryDirectory() as data, mock.patch.object(Fusion, "learn", wraps=Fusion.learn) as learn:
            link_files(drawn(parts.train, TAUGHT_FROM, seed), Path(data))
            model = roundsman.teach("anomaly", data, seed=seed)
        judged, measured = [], []
        for files in (parts.good, parts.bad):
            # Which picture each reading is of does not matter, only whether it is good or bad.
            with mock.patch.object(Fusion, "strengths", autospec=True, side_effect=Fusion.strengths) as fuse:
                judged.append(list(in_parallel(model.inspect, files)))
            measured.append(np.array(list({id(call.args[1]): call.args[1] for call in fuse.call_args_list}.values())))
        return cls(model, *judged, Strengths(*learn.call_args.args, *measured))

    @property
    def auroc(self) -> float:
        """An unknown ranks as the worst good part and as the best bad one."""
        good = [np.inf if result.score is None else result.score for result in self.good]
        return auroc(good, [result.score or 0 for result in self.bad])


def share(results: Sequence[roundsman.Result], verdict: str) -> float:
    return float(np.mean([result.verdict == verdict for result in results]))


def rates(runs: Sequence[Run]) -> np.ndarray:
    """Caught, good parts not passed, and AUROC."""
    return np.mean([(share(run.bad, "fail"), 1 - share(run.good, "pass"), run.auroc) for run in runs], axis=0)


def cells(runs: Sequence[Run]) -> list[str]:
    good, bad = ([result.verdict for run in runs for result in getattr(run, which)] for which in ("good", "bad"))
    caught, _, area = rates(runs)
    counts = f"{bad.count('pass')}/{len(bad)}", f"{good.count('fail')}/{len(good)}"
    return [f"{caught:.1%}", *counts, f"{good.count('unknown')}, {bad.count('unknown')}", f"{100 * area:.1f}"]


def table(title: str, runs: dict[str, list[Run]]) -> None:
    heading(title, "Set", "Taken as", *RATES, "Stated false rejects", "Trial flaws caught")
    for name in sorted(runs, key=lambda name: rates(runs[name])[0]):
        models = [run.model for run in runs[name]]
        placements = ", ".join(sorted({model.framing.placement for model in models}))
        trials = np.mean([int(model.summary.partition("it caught ")[2].split()[0]) for model in models])
        stated = np.mean([model.expected_false_rejects for model in models])
        row(name, placements, *cells(runs[name]), f"{stated:.1%}", f"{trials:.0f}/20")
    caught, rejected, area = np.mean([rates(each) for each in runs.values()], axis=0)
    row("Mean", "", f"{caught:.1%}", "", f"{rejected:.1%} not passed", "", f"{100 * area:.1f}", "", "")


def colours(sets: dict[str, PartSet], runs: dict[str, list[Run]]) -> None:
    heading("Good plates in another paint", "Paint", "Fail", "Labelled colour")
    plates = [read_frame(path).rgb for path in sets["painted_plate"].good[::2]]
    for name, change in PAINTS.items():
        pictures = [repainted(plate, **change) for plate in plates]
        results = [result for run in runs["painted_plate"] for result in in_parallel(run.model.inspect, pictures)]
        counts = sum(r.verdict == "fail" for r in results), sum(r.label == "colour" for r in results)
        row(name, *(f"{count}/{len(results)}" for count in counts))

    heading("Good parts with the exposure 10% off and the white balance 4%", "Set", "Not passed", "Without the drift")
    for name, (run, *_) in runs.items():
        rng, files = np.random.default_rng(0), sets[name].good[:40]
        results = list(in_parallel(run.model.inspect, (drifted(read_frame(p).rgb, None, rng) for p in files)))
        row(name, *(f"{sum(r.verdict != 'pass' for r in each)}/{len(files)}" for each in (results, run.good[:40])))


def beside_patchcore(sets: dict[str, PartSet], scratch: Path) -> None:
    columns = ("Set", "AUROC", "PatchCore", "File to result", "PatchCore", "Times", "Teaching", "PatchCore", "Times")
    heading("The first draw, beside PatchCore", *columns)
    figures = []
    for name, parts in sets.items():
        good, test = link_files(drawn(parts.train, TAUGHT_FROM, 0), scratch / name / "good"), [*parts.good, *parts.bad]
        peer = run_peer(
            "patchcore", good, link_files(test, scratch / name / "test"), weights=["timm/wide_resnet50_2.racm_in1k"]
        )
        started = time.perf_counter()
        model = roundsman.teach("anomaly", good)
        teach_s = time.perf_counter() - started
        inspect_ms = median_ms(model.inspect, test)
        scores = [result.score or 0 for result in in_parallel(model.inspect, test)]
        areas = [100 * auroc(each[: len(parts.good)], each[len(parts.good) :]) for each in (scores, peer["scores"])]
        inspecting = inspect_ms, peer["inspect_ms"], peer["inspect_ms"] / inspect_ms
        figures.append((*areas, *inspecting, teach_s, peer["teach_s"], peer["teach_s"] / teach_s))
        _peer_row(name, figures[-1])
    _peer_row("Mean", np.mean(figures, axis=0))


def _peer_row(name: str, figures: Sequence[float]) -> None:
    units = ("", "", " ms", " ms", "", " s", " s", "")
    row(name, *(f"{figure:.1f}{unit}" for figure, unit in zip(figures, units, strict=True)))


def accuracy(data: Path, sets: dict[str, PartSet], scratch: Path, draws: int) -> None:
    runs = {name: [Run.on(parts, seed) for seed in range(draws)] for name, parts in sets.items()}
    table(f"From {TAUGHT_FROM} good pictures, {draws} draws", runs)
    heading("With the constants chosen on the other five sets", "Set", "Caught", "False rejects", "Chosen")
    for cells_ in left_out_rows({name: [run.strengths for run in each] for name, each in runs.items()}):
        row(*cells_)
    colours(sets, runs)
    copies = (copy_of(data / "parts" / name, change, scratch) for change, names in COPIES.items() for name in names)
    table("Harder copies", {parts.name: [Run.on(parts, seed) for seed in range(draws)] for parts in copies})
    steel = steel_surface(data / "steel/cold_rolled", scratch)
    table("A set that the method was not developed on", {steel.name: [Run.on(steel, seed) for seed in range(draws)]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--accuracy", action="store_true", help="leave out PatchCore and the times")
    parser.add_argument("--timing", action="store_true", help="PatchCore and the times alone")
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(describe_machine())
    folder = arguments.data.resolve()
    six = {name: PartSet.at(folder / "parts" / name) for name in SETS}
    with tempfile.TemporaryDirectory() as temporary:
        if not arguments.timing:
            accuracy(folder, six, Path(temporary), arguments.draws)
        if not arguments.accuracy:
            beside_patchcore(six, Path(temporary))
