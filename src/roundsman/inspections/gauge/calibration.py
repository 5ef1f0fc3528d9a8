"""Where a fixed camera's dial is and what its marks stand for: read from a picture, or given by the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from roundsman.errors import RoundsmanError
from roundsman.geometry import Box
from roundsman.inspections.gauge.dial import Dial
from roundsman.inspections.gauge.needle import parallax_share
from roundsman.inspections.gauge.polar import Floats, apply, bearing, fit_circle, heading, near
from roundsman.inspections.gauge.ring import WIDE_SWEEP_DEG
from roundsman.inspections.gauge.scale import Scale

CLICK_DOUBT_PX = 1.0
LARGEST_FRACTION = 3  # a pivot may lie outside the picture; any number past this is in pixels
LOG_RATIO = 100  # marks that span this ratio or more may be those of a logarithmic scale


@dataclass(frozen=True)
class Calibration:
    plane: Floats  # from the dial's own plane, with the hub at 0 and the scale at radius 1, to the picture
    scale: Scale  # with angles about the hub
    box: Box
    needle_deg: float | None = None  # in the picture that it was read from

    @property
    def hub(self) -> Floats:
        return self.plane[:, 2]


def from_dial(dial: Dial, size: tuple[int, int]) -> Calibration:
    ring, needle, scale, hub = dial.ring, dial.needle, dial.scale, dial.hub
    assert ring and needle and scale and hub is not None  # noqa: PT018 - only a dial that was read comes here
    # The hub lies on the needle's line. A short arc leaves it most in doubt along the arc's own axis.
    normal, axis = np.array([-needle.direction[1], needle.direction[0]]), heading(ring.middle_deg)
    give = normal + (0 if ring.sweep_deg > WIDE_SWEEP_DEG else 4) * axis * (axis @ normal)
    hub = hub + give * ((needle.root - hub) @ normal) / (give @ normal)
    # Parallax carries the hub off the pivot, and with it the place where the needle seems to meet each mark.
    axis, slope = dial.face.outline.tilt
    share, doubt = parallax_share(ring, slope)
    marks = ring.points(np.array(scale.angles_deg)) + share * ((hub - ring.pivot) @ axis) * axis
    scale = replace(scale, doubts_deg=tuple(np.hypot(scale.doubts_deg, doubt).tolist()))
    radius = np.linalg.norm(marks - hub, axis=1).mean()
    plane = np.column_stack([dial.face.matrix[:, :2] * radius, apply(dial.face.matrix, hub)])
    scale = replace(scale, angles_deg=tuple(near(bearing(marks - hub), ring.middle_deg).tolist()))
    return Calibration(plane, scale, dial.face.outline.box(*size), float(bearing(needle.direction)))


def from_marks(
    marks: Mapping[float, Sequence[float]], pivot: Sequence[float] | None, unit: str | None, size: tuple[int, int]
) -> Calibration:
    """Places are fractions of the picture, or pixels."""
    if len(marks) < (3 if pivot is None else 2):
        raise RoundsmanError("give two marks or more with the pivot, or three or more without it")
    values = np.array(sorted(marks), float)
    given = [marks[value] for value in sorted(marks)] + ([] if pivot is None else [pivot])
    if any(len(place) != 2 for place in given) or not np.isfinite([*np.ravel(given), *values]).all():
        raise RoundsmanError("the pivot is X,Y and each mark is VALUE=X,Y, all plain numbers")
    places = np.array(given, float)
    if np.abs(places).max() <= LARGEST_FRACTION:
        places = places * size - 0.5
    points = places[: len(values)]
    for value, place in zip(values, points, strict=True):
        if (place < -0.5).any() or (place > size).any():
            raise RoundsmanError(f"the mark for {value:g} lies outside the {size[0]} x {size[1]} picture")
    hub = fit_circle(points)[0] if pivot is None else places[-1]
    radii = np.linalg.norm(points - hub, axis=1)
    if radii.min() < 10 or radii.max() > 2 * radii.min():
        raise RoundsmanError("the marks should lie on the scale, all about as far from the pivot; check their X,Y")
    angles = _in_turn(bearing(points - hub))
    order = np.argsort(angles)
    radius = float(np.median(radii))
    doubts = (float(np.degrees(CLICK_DOUBT_PX / radius)),) * len(values)
    scale = Scale(tuple(angles[order].tolist()), tuple(values[order].tolist()), doubts, unit, _is_log(angles, values))
    arc = hub + radius * heading(np.linspace(angles.min(), angles.max(), 60))
    box = Box.around(np.vstack([hub, hub + (arc - hub) * 1.15])).within(Box(0, 0, *size))
    return Calibration(np.column_stack([np.eye(2) * radius, hub]), scale, box)


def _in_turn(bearings: Floats) -> Floats:
    """The angles of marks in order of value, which run clockwise unless only the other way makes one turn or less."""
    for way in (1, -1):
        steps = way * np.diff(bearings) % 360
        if steps.sum() < 360 and steps.min() > 0.5:
            return np.asarray(bearings[0] + way * np.r_[0, np.cumsum(steps)])
    raise RoundsmanError("the marks do not go round the pivot in the order of their values; check their X,Y")


def _is_log(angles: Floats, values: Floats) -> bool:
    if values[0] <= 0 or values[-1] / values[0] < LOG_RATIO or len(values) < 3:
        return False
    return bool(abs(np.corrcoef(angles, np.log(values))[0, 1]) > abs(np.corrcoef(angles, values)[0, 1]))
