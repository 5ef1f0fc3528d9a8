"""Teaching from good parts, and from bad ones if there are any."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.backbones.runtime import blas_on_one_core
from roundsman.datasets.examples import Examples
from roundsman.datasets.takes import find_takes, hardly_differ
from roundsman.frames import Frame, Pixels
from roundsman.geometry import Layout
from roundsman.inspections.anomaly.album import Album, album_page
from roundsman.inspections.anomaly.bank import LOOKS, Bank
from roundsman.inspections.anomaly.model import AnomalyModel, checked_sensitivity
from roundsman.inspections.anomaly.patches import PATCH, Patcher
from roundsman.inspections.anomaly.preparing import LEAST_GOOD, choose_patcher, deal_folds, gather, jolted
from roundsman.inspections.anomaly.scoring import (
    NO_FLAWS,
    WORST_PATCHES,
    KnownFlaws,
    common_level,
    flaw_map,
    joined,
    unit,
    zone_strengths,
)
from roundsman.inspections.blur import BlurLimit
from roundsman.inspections.modelfile import Teaching
from roundsman.inspections.summary import listed
from roundsman.metrics.thresholds import Calibration, Numbers, good_reach, outlyingness, steadied
from roundsman.metrics.whitening import Floats
from roundsman.progress import in_parallel, track

HELD_PATCHES = 84_000  # of the pictures that make the bank, 130 MB; further pictures only calibrate
FOLDS = 4
MOST_KNOWN = 256  # bad examples kept; more only raise the likeness that good patches reach by chance
SUSPECT = 4.5  # robust deviations above the other good pictures
MOST_SUSPECT_SHARE = 0.15
LEAST_DEVIATION = 0.04  # of a strength: near-identical teaching pictures must not make sensor noise a flaw
# Bad examples may move the threshold this far, as shares of its reach. Further up, flaws never shown would pass.
LOWEST_SHARE, HIGHEST_SHARE, CLEARANCE = 0.85, 1.15, 0.9
COMMON_MARGIN = 1.2  # over the highest median among the good pictures
LEAST_TAIL, LONGEST_TAIL = 2, 1.25
TRIAL_SPOTS_PATCHES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0)
TRIALS, TRIAL_CONTRAST = 3, 60


def false_reject_aim(count: int) -> float:
    """Few pictures leave good and bad closer together, so there the default gives up a few more good parts."""
    return 0.012 + 0.85 / count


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
        model = _teach(examples, goods, layout, resolution, sensitivity, seed)
    return replace(model, good_names=good_names)


def _teach(
    examples: Examples, goods: Examples, layout: Layout, resolution: int | None, sensitivity: float, seed: int
) -> AnomalyModel:
    rng = np.random.default_rng(seed)
    bads = examples.only(lambda item: item.label is not None)
    patcher = choose_patcher(goods, layout, resolution)
    zones = patcher.zone_patches

    def describe(frame: Frame) -> Floats:
        return patcher.describe(patcher.prepare(jolted(frame, patcher, seed))[0])

    def strengths_of(residuals: Floats, known: KnownFlaws) -> Numbers:
        return zone_strengths(flaw_map(residuals, known, zones), zones)

    held = goods.evenly(max(LOOKS, HELD_PATCHES // int(np.prod(patcher.grid))))
    features = np.array([each.astype(np.float16) for each in held.map(describe, "Learning good parts")])
    folds = deal_folds(held.items, FOLDS, rng)

    def leave_out(fold: int | None) -> tuple[Bank, list[tuple[Numbers, float]]]:
        bank = Bank.learn(features if fold is None else features[folds != fold])
        left_out = map(bank.residuals, features[folds == fold])
        return bank, [(strengths_of(each, NO_FLAWS), common_level(each, zones)) for each in left_out]

    # A first round finds the suspects, which must stay out of the bank: it would learn their flaws as good.
    *rounds, (bank, _) = track(in_parallel(leave_out, [*range(FOLDS), None]), "Calibrating", FOLDS + 1)
    strengths, commons = np.empty((len(held), len(zones))), np.empty(len(held))
    for fold, (_, left_out) in enumerate(rounds):
        strengths[folds == fold], commons[folds == fold] = zip(*left_out, strict=True)
    suspect = _suspects(strengths)
    if suspect.any():
        bank = Bank.learn(features[~suspect])

    known, bad_strengths = NO_FLAWS, np.empty((0, len(zones)))
    if bads:
        known, bad_strengths = _learn_flaws(bads, patcher, bank)
        scored = in_parallel(
            lambda n: strengths_of(rounds[folds[n]][0].residuals(features[n]), known), range(len(held))
        )
        strengths = np.array(list(scored))
    take_of = dict(zip(goods.items, find_takes(goods.items).tolist(), strict=True))
    in_bank = {take_of[item] for item in held.items}
    further = goods.only(lambda item: take_of[item] not in in_bank)
    if further:
        scored = further.map(lambda frame: strengths_of(bank.residuals(describe(frame)), known), "Checking the rest")
        strengths = np.vstack([strengths, *scored])
        suspect = np.concatenate([suspect, _suspects(strengths)[len(held) :]])

    count = _parts_among(strengths[~suspect]) if any(item.filmed for item in held.items) else int((~suspect).sum())
    calibration = _calibrate(strengths[~suspect], count, strengths[suspect], bad_strengths)
    sound = replace(held, items=tuple(item for item, odd in zip(held.items, suspect, strict=False) if not odd))
    shown, size = sound.evenly(LOOKS), goods.usual_size
    pages = tuple(in_parallel(lambda frame: album_page(frame.pixels), shown.frames()))
    model = AnomalyModel(
        layout=layout,
        teaching=Teaching(),
        patcher=patcher,
        bank=bank,
        known=known,
        calibration=calibration,
        album=Album(tuple(item.path.name for item in shown.items), pages),
        taught_size=size,
        sensitivity=sensitivity,
        most_common=COMMON_MARGIN * float(commons[~suspect[: len(held)]].max()),
        blur_limit=BlurLimit.learn((frame.pixels for frame in shown.frames()), size),
    )

    # Trial spots go on typical good pictures, judged by a bank that has not seen them.
    usual = sorted(np.flatnonzero(folds == 0), key=lambda n: abs(calibration.scores(strengths[n]).max() - 0.5))[:TRIALS]
    canvases = [frame.pixels for frame in replace(held, items=tuple(held.items[n] for n in sorted(usual))).frames()]
    smallest = _smallest_flaw(replace(model, bank=rounds[0][0]), canvases, rng)
    names = [item.name for item in (*held.items, *further.items)]
    summary = [
        *_summarise(model, calibration.scores(strengths[~suspect]), calibration.scores(bad_strengths), bads, smallest),
        *_sameness(goods, len(examples) - len(bads)),
        *listed(
            "Suspect, and left out. If these are good, expect that many more false rejects",
            [names[n] for n in np.flatnonzero(suspect)],
        ),
    ]
    return replace(model, teaching=Teaching.of(examples, summary))


def _sameness(goods: Examples, given: int) -> Iterator[str]:
    if len(goods) < given:
        yield f"{given - len(goods)} more good pictures are near twins of these, and were not needed."
    if hardly_differ(goods.items):
        yield "The good pictures hardly differ. If they are of one part, that rate holds for it alone; add other parts."


def _suspects(strengths: Numbers) -> NDArray[np.bool_]:
    excess = outlyingness(strengths, LEAST_DEVIATION)
    most = min(int(np.ceil(MOST_SUSPECT_SHARE * len(excess))), len(excess) - LEAST_GOOD + 1)
    return np.asarray((excess > SUSPECT) & (excess >= np.sort(excess)[-most]))


def _learn_flaws(bads: Examples, patcher: Patcher, bank: Bank) -> tuple[KnownFlaws, Numbers]:
    """The known flaws, and each bad picture's strengths as judged without those of its own take."""
    zones = patcher.zone_patches

    def residuals_of(frame: Frame) -> Floats:
        return bank.residuals(patcher.describe(patcher.prepare(frame.pixels)[0]))

    def direction(frame: Frame) -> Floats:
        residuals = residuals_of(frame)
        flaws = np.where(np.any(zones, axis=0), flaw_map(residuals, NO_FLAWS, zones), -np.inf)
        worst = np.unravel_index(np.argsort(flaws, axis=None)[-WORST_PATCHES:], flaws.shape)
        return unit(joined(residuals)[worst].sum(axis=0))

    kept = bads.evenly(MOST_KNOWN)
    directions = np.array(list(kept.map(direction, "Learning bad parts")))
    known = KnownFlaws(directions, tuple(item.label or "" for item in kept.items))
    strengths, takes = [], find_takes(kept.items)
    for take, residuals in zip(takes, kept.map(residuals_of, "Checking bad parts"), strict=True):
        others = KnownFlaws(directions[takes != take], tuple(compress(known.names, takes != take)))
        strengths.append(zone_strengths(flaw_map(residuals, others, zones), zones))
    return known, np.array(strengths)


def _parts_among(strengths: Numbers) -> int:
    """How many independent pictures a video's frames are worth: those of a part that moves by score much alike."""
    offsets, count = strengths - strengths.mean(axis=0), len(strengths)
    likeness = float((offsets[1:] * offsets[:-1]).sum() / ((offsets**2).sum() + 1e-12))
    if likeness < 2 / np.sqrt(count):  # as chance gives
        return count
    return max(min(count, LEAST_GOOD), round(count * (1 - likeness) / (1 + likeness)))


def _calibrate(good: Numbers, count: int, suspects: Numbers, bad: Numbers) -> Calibration:
    """The good pictures are worth `count` independent ones."""
    zones = good.shape[1]
    deviations = steadied(good.std(axis=0, ddof=1), LEAST_DEVIATION)
    calibration = Calibration(good.mean(axis=0), deviations, good_reach(count, false_reject_aim(count), zones), count)
    # Many pictures show the tail of the good scores, which is often longer than a normal one. Suspects count here:
    # most of them turn out to be good.
    if (allowed := int(false_reject_aim(count) * count)) >= LEAST_TAIL:
        seen = np.sort(2 * calibration.scores(np.vstack([good, suspects])).max(axis=1) - 1)[
            -allowed * len(good) // count - 1
        ]
        calibration = replace(calibration, deviations=deviations * np.clip(seen, 1, LONGEST_TAIL))
    shares = CLEARANCE * (2 * calibration.scores(bad).max(axis=1) - 1)
    if not (shares >= LOWEST_SHARE).any():
        return calibration
    share = min(shares[shares >= LOWEST_SHARE].min(), HIGHEST_SHARE if (shares >= LOWEST_SHARE).all() else 1.0)
    return replace(calibration, reach=calibration.reach * float(share))


def _smallest_flaw(model: AnomalyModel, pictures: list[Pixels], rng: np.random.Generator) -> int | None:
    """The diameter, in the taught pictures' pixels, of the smallest trial spot that fails every one of them."""
    patcher = model.patcher
    prepared = [patcher.prepare(picture)[0] for picture in pictures]
    places = np.argwhere(np.any(patcher.zone_pixels, axis=0))
    middle = places[np.argsort(np.abs(places / patcher.size[::-1] - 0.5).max(axis=1))[: len(places) // 3 + 1]]
    spots = [(prepared[number % len(prepared)], rng.choice(middle).tolist()) for number in range(TRIALS)]

    def fails(picture: Pixels, y: int, x: int, diameter: float) -> bool:
        spot = np.zeros(picture.shape[:2], np.uint8)
        cv2.circle(spot, (x * 16, y * 16), round(diameter * 8), 255, -1, cv2.LINE_AA, 4)
        change = TRIAL_CONTRAST * (1 if picture[y, x].mean() < 128 else -1) * (spot[..., None] / 255)
        residuals = model.bank.residuals(patcher.describe(np.clip(picture + change, 0, 255).astype(np.uint8)))
        strengths = zone_strengths(flaw_map(residuals, model.known, patcher.zone_patches), patcher.zone_patches)
        return bool(model.calibration.scores(strengths).max() > model.threshold)

    for patches in TRIAL_SPOTS_PATCHES:
        if all(fails(picture, y, x, patches * PATCH) for picture, (y, x) in spots):
            return int(np.ceil(patches * PATCH * model.taught_size[0] / patcher.size[0]))
    return None


def _summarise(
    model: AnomalyModel, good: NDArray[Any], bad: NDArray[Any], bads: Examples, smallest: int | None
) -> Iterator[str]:
    kinds = ", ".join(dict.fromkeys(model.known.names))
    yield f"Taught from {len(good)} good pictures" + (f" and {len(bads)} bad ({kinds})." if bads else ".")
    (width, height), aligned = model.patcher.size, ", with each part aligned first" if model.patcher.steadies else ""
    yield f"Works at {width} x {height}{aligned}."
    if smallest:
        yield f"Smallest flaw: a spot {smallest} px across, {TRIAL_CONTRAST} grey levels off, failed every trial."
    else:
        yield "Smallest flaw: trial spots did not all fail. These good parts differ so much that only gross flaws will."
    rejected = int((good.max(axis=1) > model.threshold).sum())
    yield (
        f"A part fails above a score of {model.threshold:.2f}. Expect about {100 * model.expected_false_rejects:.1f} "
        f"false rejects in 100; of the {len(good)} good pictures, each left out, {rejected} failed."
    )
    if bads:
        yield f"Of {len(bad)} bad pictures, each left out, {int((bad.max(axis=1) > model.threshold).sum())} failed."
