"""Teaching from good parts, and from bad ones if there are any."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from roundsman.backbones import FAST, LOCAL
from roundsman.backbones.runtime import blas_on_one_core
from roundsman.datasets.examples import Examples
from roundsman.datasets.takes import find_takes
from roundsman.frames import Frame, Pixels
from roundsman.geometry import Layout
from roundsman.inspections.anomaly import trials
from roundsman.inspections.anomaly.album import Album, album_page
from roundsman.inspections.anomaly.banks import Banks, Distances, Source
from roundsman.inspections.anomaly.calibrating import calibrate, parts_among, suspects
from roundsman.inspections.anomaly.findings import NAMING_PATCHES
from roundsman.inspections.anomaly.framing import Framing
from roundsman.inspections.anomaly.known_flaws import NO_FLAWS, KnownFlaws, unit
from roundsman.inspections.anomaly.model import AnomalyModel, checked_sensitivity
from roundsman.inspections.anomaly.patches import Describer, Patches
from roundsman.inspections.anomaly.place_bank import LOOKS
from roundsman.inspections.anomaly.placement import choose_framing
from roundsman.inspections.anomaly.preparing import deal_folds, gather, jolted
from roundsman.inspections.anomaly.scoring import Fusion, Readings
from roundsman.inspections.anomaly.summary import sameness, summarise, warnings_of
from roundsman.inspections.modelfile import Teaching
from roundsman.inspections.summary import listed
from roundsman.metrics.thresholds import Numbers
from roundsman.metrics.whitening import Floats
from roundsman.progress import in_parallel, track
from roundsman.vision.visibility import DetailLimit

HELD_PATCHES = 84_000  # of the pictures that make the banks, 150 MB; further pictures only calibrate
FOLDS = 4
TEXTURE_ZOOM = 1.3  # MobileNetV3 sees the whole picture with this many times the pixels a side that DINOv2 gets
MOST_KNOWN = 256  # bad examples kept; more only raise the likeness that good patches reach by chance


def teach(
    data: Path,
    *,
    layout: Layout,
    seed: int,
    good: Iterable[str] = (),
    sensitivity: float = 1.0,
    resolution: int | None = None,
) -> AnomalyModel:
    sensitivity, good_names = checked_sensitivity(sensitivity), tuple(good)
    examples, goods = gather(data, good_names)
    with blas_on_one_core:
        model = _teach(examples, goods, choose_framing(goods, layout, resolution), sensitivity, seed)
    return replace(model, good_names=good_names)


def _teach(examples: Examples, goods: Examples, framing: Framing, sensitivity: float, seed: int) -> AnomalyModel:
    bads = examples.only(lambda item: item.label is not None)
    describer = Describer(LOCAL.open(), FAST.open(), TEXTURE_ZOOM * framing.window_share**0.5)

    def describe(frame: Frame) -> Patches:
        return describer.describe(framing.frame(jolted(frame, framing, seed)))

    def learn(chosen: Iterable[bool]) -> Banks:
        return Banks.learn(list(compress(patches, chosen)), framing, seed)

    def strengths_of(banks: Banks, picture: Patches) -> Numbers:
        return Readings.of(banks.measure(picture), known).strengths

    def leave_out(fold: int) -> tuple[Banks, list[Readings]]:
        banks = learn(folds != fold)
        return banks, [Readings.of(banks.measure(each)) for each in compress(patches, folds == fold)]

    held = goods.evenly(max(LOOKS, HELD_PATCHES // framing.window_patches))
    patches = list(held.map(lambda frame: describe(frame).compact(), "Learning good parts"))
    folds = deal_folds(held.items, FOLDS, np.random.default_rng(seed))
    fold_banks, by_fold = zip(*track(in_parallel(leave_out, range(FOLDS)), "Calibrating", FOLDS), strict=True)
    readings = [by_fold[fold].pop(0) for fold in folds]
    sources, strengths = tuple(readings[0].maps), np.array([each.strengths for each in readings])

    # Suspects must stay out of the banks, which would learn their flaws as good.
    fusion = Fusion.learn(sources, strengths)
    suspect = suspects(fusion, fusion.strengths(strengths))
    banks = learn(~suspect)
    known, bad_strengths = NO_FLAWS, np.empty((0, *strengths.shape[1:]))
    if bads:
        known, bad_strengths = _learn_flaws(bads, framing, describer, banks)
        strengths = np.array(
            list(in_parallel(lambda n: strengths_of(fold_banks[folds[n]], patches[n]), range(len(held))))
        )
    take_of = dict(zip(goods.items, find_takes(goods.items).tolist(), strict=True))
    in_banks = {take_of[item] for item in held.items}
    if further := goods.only(lambda item: take_of[item] not in in_banks):
        scored = further.map(lambda frame: strengths_of(banks, describe(frame)), "Checking the rest")
        strengths = np.array([*strengths, *scored])

    fusion = Fusion.learn(sources, strengths)
    good, bad = fusion.strengths(strengths), fusion.strengths(bad_strengths)
    suspect = np.concatenate([suspect, suspects(fusion, good)[len(held) :]])
    count = parts_among(good[~suspect]) if any(item.filmed for item in held.items) else int((~suspect).sum())
    calibration = calibrate(fusion, good, count, bad)
    album, detail_limit = _keepsakes(replace(held, items=tuple(compress(held.items, ~suspect))), framing)
    model = AnomalyModel(
        layout=framing.layout,
        teaching=Teaching(),
        framing=framing,
        describer=describer,
        banks=banks,
        fusion=fusion,
        calibration=calibration,
        album=album,
        known=known,
        sensitivity=sensitivity,
        detail_limit=detail_limit,
    )

    scores = calibration.scores(good)
    typical = sorted(
        np.argsort(np.abs(scores[: len(held)].max(axis=1) - np.median(scores.max(axis=1))))[: trials.PICTURES]
    )
    frames = replace(held, items=tuple(held.items[number] for number in typical)).frames()
    judges = (replace(model, banks=fold_banks[folds[number]]) for number in typical)
    tried = trials.Trials.run([(judge, frame.pixels) for judge, frame in zip(judges, frames, strict=True)], seed)
    warnings = tuple(warnings_of(framing, tried, count))
    summary = [
        *summarise(model, scores[~suspect], calibration.scores(bad), tried),
        *sameness(goods, len(examples) - len(bads)),
        *listed(
            "Suspect, and left out. If these are good, expect that many more false rejects",
            [item.name for item in compress((*held.items, *further.items), suspect)],
        ),
        *warnings,
    ]
    return replace(model, teaching=Teaching.of(examples, summary), warnings=warnings)


def _keepsakes(good: Examples, framing: Framing) -> tuple[Album, DetailLimit]:
    """What is kept of the good pictures themselves."""

    def shrunk(frame: Frame) -> tuple[bytes, Pixels]:
        return album_page(frame.pixels), framing.frame(frame.pixels).pixels

    shown = good.evenly(LOOKS)
    pages, framed = zip(*in_parallel(shrunk, shown.frames()), strict=True)
    return Album(tuple(item.path.name for item in shown.items), pages), DetailLimit.learn(framed, framing.layout)


def _learn_flaws(bads: Examples, framing: Framing, describer: Describer, banks: Banks) -> tuple[KnownFlaws, Numbers]:
    """The known flaws, and each bad picture's strengths as judged without those of its own take."""

    def measure(frame: Frame) -> Distances:
        return banks.measure(describer.describe(framing.frame(frame.pixels)))

    def direction(frame: Frame) -> Floats:
        distances = measure(frame)
        flaws = np.where(distances.watched, distances.maps[Source.STRUCTURE], -np.inf)[distances.window.slices]
        worst = np.unravel_index(np.argsort(flaws, axis=None)[-NAMING_PATCHES:], flaws.shape)
        return unit(distances.residuals[worst].sum(axis=0))

    kept = bads.evenly(MOST_KNOWN)
    directions = np.array(list(kept.map(direction, "Learning bad parts")))
    known = KnownFlaws(directions, tuple(item.label or "" for item in kept.items))
    strengths, takes = [], find_takes(kept.items)
    for take, distances in zip(takes, kept.map(measure, "Checking bad parts"), strict=True):
        others = KnownFlaws(directions[takes != take], tuple(compress(known.names, takes != take)))
        strengths.append(Readings.of(distances, others).strengths)
    return known, np.array(strengths)
