"""Teaching a fixed camera's dials, by reading them or from marks that the user gives."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from roundsman.datasets.examples import Examples
from roundsman.errors import RoundsmanError
from roundsman.frames import Frame, find_files
from roundsman.frames.frame import fit
from roundsman.geometry import Box, Layout
from roundsman.inspections.gauge.baring import fix_dial
from roundsman.inspections.gauge.calibration import Calibration, from_dial, from_marks
from roundsman.inspections.gauge.choice import Hints
from roundsman.inspections.gauge.dial import NO_DIAL, Dial, dials_in, read_dials
from roundsman.inspections.gauge.labels import find_labels
from roundsman.inspections.gauge.model import SCENE_SIDE, GaugeModel
from roundsman.inspections.gauge.polar import UnclearError
from roundsman.inspections.modelfile import Teaching
from roundsman.result import Verdict
from roundsman.vision.quality import unusable

MOST_PICTURES = 15  # spread over all that are given: enough for their median to lose the needle
MOST_READ = 4  # of those, read in full, since a needle hides a numeral in some
_USE_MARKS = "or give the pivot and two marks or more"


def teach(
    data: Path,
    *,
    layout: Layout,
    seed: int = 0,
    pivot: Sequence[float] | None = None,
    marks: Mapping[float, Sequence[float]] | None = None,
    scale_range: tuple[float, float] | None = None,
    unit: str | None = None,
) -> GaugeModel:
    """`data` is a picture, a video or a folder from one fixed camera. Nothing here is random, so `seed` is unused."""
    hints = Hints(scale_range, unit)
    examples = Examples.survey(
        {None: find_files(data) if data.is_dir() else [data]}, reject=lambda frame: unusable(frame.pixels)
    )
    if not examples.items:
        raise RoundsmanError(examples.skipped[0] if len(examples.skipped) == 1 else f"{data}: holds no usable picture")
    size = examples.usual_size
    if odd := next((item for item in examples.items if item.size != size), None):
        raise RoundsmanError(f"{odd.name}: differs in size from the others; a gauge is taught from one fixed camera")
    examples = examples.evenly(MOST_PICTURES)
    frames = list(examples.frames())

    try:
        if marks or pivot is not None:
            if len(layout.zones) > 1 or scale_range is not None:
                raise RoundsmanError("marks give one dial's scale, so they go with neither a range nor several zones")
            zone = layout.zones[0].name if layout.zones else None
            found, notes = {zone: from_marks(marks or {}, pivot, unit, size)}, list[str]()
        else:
            first, found, notes = _calibrate(frames, layout, hints)
            frames.insert(0, frames.pop(first))
        pictures, ignored = [frame.pixels for frame in frames], layout.ignored_mask(*size)
        dials = tuple(fix_dial(pictures, calibration, zone, ignored) for zone, calibration in found.items())
    except UnclearError as error:
        raise RoundsmanError(f"{data}: {error}") from error
    scene, labels = fit(frames[0].grey, SCENE_SIDE), find_labels(pictures, dials, layout, size)
    model = GaugeModel(layout=layout, teaching=Teaching(), size=size, scene=scene, dials=dials, labels=labels)
    return replace(model, teaching=Teaching.of(examples, [*_summary(data, model, frames), *notes]))


def _calibrate(
    frames: Sequence[Frame], layout: Layout, hints: Hints
) -> tuple[int, dict[str | None, Calibration], list[str]]:
    """The picture that reads best, its dials by zone, and notes on those left out."""
    tried = sorted({round(index) for index in np.linspace(0, len(frames) - 1, MOST_READ)})
    views = {index: dict(_by_zone(frames[index], layout, hints)) for index in tried}

    read = {index: [dial for dial in views[index].values() if dial and dial.reading] for index in tried}
    ranges = {index: tuple((each.scale.low, each.scale.high) for each in read[index] if each.scale) for index in tried}
    agreeing = Counter(ranges.values())

    def merit(index: int) -> tuple[int, int, int, float]:
        units = sum(bool(dial.scale and dial.scale.unit) for dial in read[index])
        return len(read[index]), agreeing[ranges[index]], units, sum(each.row.score for each in read[index] if each.row)

    best = max(tried, key=merit)
    found, notes = {}, []
    for zone, dial in views[best].items():
        if dial and dial.reading:
            found[zone] = from_dial(dial, frames[best].size)
            continue
        cause = dial.cause if dial else NO_DIAL
        if layout.zones or not read[best]:
            advice = _USE_MARKS if "give" in str(cause) else _USE_MARKS.removeprefix("or ")
            raise UnclearError(f"{f'zone {zone!r}: ' if layout.zones else ''}{cause}; {advice}")
        notes.append(f"Left out {zone}: {cause}.")
    return best, dict(sorted(found.items(), key=lambda item: -item[1].box.area)), notes


def _by_zone(frame: Frame, layout: Layout, hints: Hints) -> Iterator[tuple[str | None, Dial | None]]:
    """The largest dial in each zone. With no zones, several dials are numbered from left to right."""
    dials = read_dials(frame.pixels, hints)
    for zone in layout.zones or (None,):
        inside = dials_in(dials, layout, zone, frame.size)
        if zone or len(inside) < 2:
            yield zone.name if zone else None, next(iter(inside), None)
            continue
        # Dials one above the other count as a column, so that the numbers do not hang on a pixel.
        ordered, columns = sorted(inside, key=lambda dial: dial.face.outline.centre[0]), list[list[Dial]]()
        for dial in ordered:
            if (
                not columns
                or dial.face.outline.centre[0] - columns[-1][0].face.outline.centre[0] > dial.face.outline.radius
            ):
                columns.append([])
            columns[-1].append(dial)
        numbered = (dial for column in columns for dial in sorted(column, key=lambda dial: dial.face.outline.centre[1]))
        yield from ((f"dial-{number}", dial) for number, dial in enumerate(numbered, 1))


def _summary(data: Path, model: GaugeModel, frames: Sequence[Frame]) -> Iterator[str]:
    results = [model.judge(frame) for frame in frames]
    for index, dial in enumerate(model.dials):
        found = [result.findings[index] for result in results]
        values = [each.value for each in found if each.value is not None]
        name = dial.zone or "The dial"
        if all(
            (each.verdict or result.verdict) is Verdict.UNKNOWN for each, result in zip(found, results, strict=True)
        ):
            raise RoundsmanError(f"{data}: {name} cannot be read back: {found[0].reason or results[0].reason}")
        kind = "logarithmic marks" if dial.scale.logarithmic else "marks"
        yield f"{name} at {_corners(dial.box)} reads {dial.scale.description}, by {len(dial.scale.values)} {kind}."
        if not any(word.kind == "numeral" for word in dial.words):
            yield "None of its numerals could be read, so a gauge with another range would not be noticed."
        if values:
            spread = f"{min(values):g}" + (f" to {max(values):g}" if max(values) > min(values) else "")
            doubt = np.median([each.uncertainty for each in found if each.uncertainty is not None])
            yield f"Read in {len(values)} of {len(frames)} teaching pictures: {spread}, give or take {doubt:.2g}."
    if model.labels:
        yield f"At a preset, the view must have its labels: {', '.join(label.text for label in model.labels)}."


def _corners(box: Box) -> str:
    return ",".join(map(str, box))
