"""Teaching a leak model from one camera's dry frames, and from wet ones if there are any."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from roundsman.datasets.examples import Examples
from roundsman.datasets.folders import good_and_bad, without_files
from roundsman.errors import RoundsmanError
from roundsman.frames.frame import resize, to_grey
from roundsman.geometry import Layout
from roundsman.inspections.leak import dry, practice, stillness
from roundsman.inspections.leak.dry import Shot
from roundsman.inspections.leak.floor import DARK_LEVEL, Floor
from roundsman.inspections.leak.model import LeakModel
from roundsman.inspections.leak.puddles import SMALLEST_CELLS, grown, union
from roundsman.inspections.leak.reader import Reader, Reading
from roundsman.inspections.leak.view import Mask, View
from roundsman.inspections.modelfile import Teaching
from roundsman.inspections.summary import counted
from roundsman.vision.landmarks import overview
from roundsman.vision.quality import unusable

log = logging.getLogger(__name__)

MOST_FRAMES = 48  # of each sort, spread evenly; a median gains nothing from more
SMALLEST_SIDE = 48


def _plan(data: Path, examples: Examples, layout: Layout) -> View:
    sizes = Counter(item.size for item in examples.items if item.label is None)
    if not sizes:
        raise RoundsmanError(f"{data}: holds no usable dry frame")
    size = sizes.most_common(1)[0][0]
    usual = next(item for item in examples.items if item.size == size)
    if odd := next((item for item in examples.items if item.size != size and item.label is None), None):
        raise RoundsmanError(
            f"{odd.name}: is {odd.size[0]} x {odd.size[1]}, but {usual.name} is {size[0]} x {size[1]}; "
            "the dry frames must all come from one camera"
        )
    if min(size) < SMALLEST_SIDE:
        raise RoundsmanError(f"{usual.name}: is too small to show a puddle; it needs {SMALLEST_SIDE} pixels a side")
    view = View.plan(layout, size)
    for name, zone in view.zones.items():
        if zone.sum() < 2 * SMALLEST_CELLS:
            what = f"zone '{name}'" if name else "the floor that is not ignored"
            raise RoundsmanError(f"{usual.name}: {what} is too small to hold a puddle; make it larger")
    return view


def _shots(examples: Examples, view: View) -> list[Shot]:
    chosen = examples.evenly(MOST_FRAMES)
    pictures = chosen.map(lambda frame: (view.cut(frame.pixels), overview(frame.pixels)), "Reading frames")
    return [Shot(item.name, *parts) for item, parts in zip(chosen.items, pictures, strict=True)]


def _dry_floor(data: Path, view: View, shots: list[Shot]) -> tuple[Floor, list[Shot], list[str]]:
    """The floor, the shots that it was built from, and a line for each that was left out."""
    lit = [s for s in shots if np.median(resize(to_grey(s.cut), *view.map_size)[view.watched]) >= DARK_LEVEL]
    if not lit:
        raise RoundsmanError(f"{data}: the floor is too dark in every frame to show a puddle")
    notes = [f"{shot.name}: the floor is too dark" for shot in shots if shot not in lit]
    shots, blocked = dry.one_view(view, lit)
    notes += [f"{shot.name}: the view is blocked, or is not that of the others" for shot in blocked]
    floor = dry.build(view, Reader.shipped(), shots)
    if wet := dry.wet_among(floor, shots):
        notes += [f"{shot.name}: looks wet beside the other dry frames; if it is, move it to wet/" for shot in wet]
        shots = [shot for shot in shots if shot not in wet]
        floor = dry.build(view, floor.reader, shots)
    return floor, shots, notes


def _wet_parts(floor: Floor, shots: list[Shot], notes: list[str]) -> dict[Shot, tuple[Reading, Mask]]:
    parts = {}
    for shot in shots:
        aligned = dry.steady(floor.view, floor.nearest_look(shot.cut).landmarks, shot)
        if aligned is None:
            notes.append(f"{shot.name}: is not of the same view as the dry frames")
        elif part := practice.wet_part(floor, aligned.cut):
            parts[aligned] = part
        else:
            notes.append(f"{shot.name}: the floor looks no different from the dry frames")
    return parts


def _stains(floor: Floor, shots: list[Shot]) -> Mask | None:
    """An old stain under a reflection darkens as the camera's tone curve shifts, just as a new puddle would."""
    seen = sum(union(floor.sight_cut(shot.cut).puddles, floor.view.watched).astype(int) for shot in shots)
    return grown(again, 2) if (again := np.asarray(seen >= 2)).any() else None


def _summary(floor: Floor, dry_frames: int, wet: list[Shot], forecast: practice.Forecast) -> list[str]:
    view = floor.view
    smallest_px = SMALLEST_CELLS * view.box.area / view.watched.size
    lines = [
        f"Taught from {counted(dry_frames, 'dry frame')} in {counted(len(floor.looks), 'lighting')}. "
        f"Puddles under about {smallest_px:,.0f} pixels are not reported.",
        f"On single frames painted on this floor, it found {forecast.found} of {forecast.puddles} puddles, and took "
        f"{forecast.false_alarms} of {forecast.dry_scenes} scenes of people, things and other light for wet.",
    ]
    if floor.stains is not None:
        lines.append(
            f"{floor.stains[view.watched].mean():.1%} of the floor looked wet in several dry frames, and is taken for "
            "a stain: a leak there shows once it spreads past it."
        )
    if floor.fills_view:
        lines.append(
            "All of the view counts as floor, so a sudden dimming is unknown, as it may be a flood. If there are walls "
            "or equipment in view, mark the floor with a zone."
        )
    if wet:
        found = sum(bool(floor.sight_cut(shot.cut).puddles) for shot in wet)
        lines.append(f"It finds the liquid in {found} of the {counted(len(wet), 'wet picture')} that it learnt from.")
    return lines


def teach(data: Path, *, layout: Layout, seed: int, held_out: Collection[Path] | None = None) -> LeakModel:
    """`data` is a folder of dry frames, one with `dry/` and `wet/` in it, or a video or picture of the dry floor."""
    files: dict[str | None, list[Path]] = good_and_bad(data) if data.is_dir() else {None: [data]}
    examples = Examples.survey(without_files(files, held_out), reject=lambda frame: unusable(frame.pixels))
    view = _plan(data, examples, layout)
    floor, shots, notes = _dry_floor(data, view, _shots(examples.only(lambda item: item.label is None), view))
    said_wet = examples.only(lambda item: item.label is not None)
    notes += [f"{i.name}: is not the shape of the dry frames" for i in said_wet.items if not view.has_shape_of(i.size)]
    wet = _wet_parts(floor, _shots(said_wet.only(lambda item: view.has_shape_of(item.size)), view), notes)
    for note in notes:
        log.warning("left out %s", note)
    rng = np.random.default_rng(seed)
    floor = replace(floor, reader=practice.fit(rng, floor, shots, list(wet.values())))
    floor = replace(floor, stains=_stains(floor, shots)).with_dimmest((s.cut, s.overview) for s in shots)
    summary = _summary(floor, len(shots), list(wet), practice.forecast(rng, floor))
    if notes:
        summary.append(f"Left out {counted(len(notes), 'frame')}; the first is {notes[0]}.")
    tolerance = stillness.learn_tolerance(view, [shot.cut for shot in shots])
    return LeakModel(layout=layout, teaching=Teaching.of(examples, summary), floor=floor, tolerance=tolerance)
