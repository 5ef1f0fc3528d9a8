"""The arc of a dial's ticks: its ellipse, its centre, its ends and its major ticks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.frame import Pixels, to_grey
from roundsman.inspections.gauge.finder import FACE_MIDDLE, FACE_RADIUS, FACE_SIZE, Face, Maps, in_face
from roundsman.inspections.gauge.polar import (
    Floats,
    Map,
    UnclearError,
    bearing,
    fit_circle,
    heading,
    near,
    peaks,
    rays,
    sample,
)

RING_HEAT = 0.2
LEAST_SWEEP_DEG = 40
WIDE_SWEEP_DEG = 170  # a shorter arc does not pin down an ellipse, nor tell parallax from an error in the pivot
CLOSED_DEG = 350  # a ring this long has no gap to say where the scale ends
RING_TOLERANCE = 7.0  # face pixels: about half a tick
PERSPECTIVE = 0.2  # of the radius, at 45 degrees: what a phone held close gives
TICK_HEAT = 0.15
END_HEAT = 0.15


@dataclass(frozen=True)
class Ring:
    """In face pixels. Angles are about `pivot`, and lie within half a turn of the arc's middle."""

    centre: Floats
    radius: float
    pivot: Floats  # where the ticks' lines meet; under perspective that is not the centre
    start_deg: float
    end_deg: float
    ends_seen: bool

    @property
    def middle_deg(self) -> float:
        return (self.start_deg + self.end_deg) / 2

    @property
    def sweep_deg(self) -> float:
        return self.end_deg - self.start_deg

    @property
    def is_endless(self) -> bool:
        """Its ends are a guess, and the scale may run on through them."""
        return not self.ends_seen and self.sweep_deg > CLOSED_DEG

    def angles(self, points: Floats) -> Floats:
        return near(bearing(points - self.pivot), self.middle_deg)

    def radii(self, points: Floats) -> Floats:
        """Distances from the centre, with the ring at 1."""
        return np.asarray(np.linalg.norm(points - self.centre, axis=-1) / self.radius)

    def crossing(self, origin: Floats, direction: Floats) -> Floats:
        """Where rays from inside the ring leave it."""
        offset = origin - self.centre
        along = direction @ offset
        reach = np.sqrt(np.maximum(along**2 + self.radius**2 - offset @ offset, 0)) - along
        return np.asarray(origin + direction * np.asarray(reach)[..., None])

    def points(self, angles_deg: Floats) -> Floats:
        return self.crossing(self.pivot, heading(angles_deg))


def squared_up(picture: Pixels, face: Face) -> Face:
    """The face cut again so that its ring is a true circle, where the ring is long enough to tell."""
    points, weights = _ring_points(face.maps(turns=2).ring)

    def ellipse(chosen: Floats) -> tuple[Floats, Floats]:
        middle, sides, turn = cv2.fitEllipseDirect(chosen.astype(np.float32))
        axes = heading([turn + 90, turn + 180]).T
        return np.array(middle), axes * np.clip(np.nan_to_num(sides), 1, 1e4) / 2 @ axes.T

    def close(centre: Floats, shape: Floats) -> NDArray[np.bool_]:
        off = np.linalg.norm((points - centre) @ np.linalg.inv(shape), axis=1) - 1
        return np.asarray(np.abs(off) * np.trace(shape) / 2 < RING_TOLERANCE)

    draws = np.random.default_rng(0).choice(len(points), (60, 8), p=weights / weights.sum())
    centre, shape = max((ellipse(points[draw]) for draw in draws), key=lambda fit: weights[close(*fit)].sum())
    for _ in range(3):
        kept = close(centre, shape) & (weights > 0.25 * np.percentile(weights, 90))
        if kept.sum() < 60:
            return face
        centre, shape = ellipse(points[kept])
    first, last = _extent(bearing(points[kept] - centre))
    off_middle = np.linalg.norm(centre - FACE_MIDDLE) / FACE_RADIUS
    if last - first < WIDE_SWEEP_DEG + 30 or np.linalg.cond(shape) > 1.7 or off_middle > 0.3:
        return face
    radius = np.sqrt(np.linalg.det(shape))
    return face.reshaped(picture, centre, shape / radius * max(FACE_RADIUS, radius / 0.95))


def find_ring(face: Face, maps: Maps) -> Ring:
    points, weights = _ring_points(maps.ring)
    centre, radius, kept = _robust_circle(points, weights)
    first, last = _extent(bearing(points[kept] - centre))
    if last - first < LEAST_SWEEP_DEG or not 0.4 < radius / FACE_RADIUS < 3:
        raise UnclearError("no scale can be made out")
    # A maker's name along the rim passes for ticks, and closes the gap. That is most often at the bottom.
    if closed := last - first > CLOSED_DEG:
        first, last = -179.5, 179.5
    pivot = _convergence(face, centre, radius, first, last)
    if last - first > WIDE_SWEEP_DEG:
        # Perspective moves the pivot along the short axis only, and only on a tilted dial; the rest is mostly noise.
        axis, slope = face.outline.tilt
        along = np.clip((pivot - centre) @ axis, -PERSPECTIVE * slope * radius, PERSPECTIVE * slope * radius) * axis
        pivot = centre + along + 0.3 * (pivot - centre - along)
    ends = []
    for heat in (maps.start, maps.end):
        places, _ = peaks(heat, END_HEAT)
        places = in_face(places)
        ends += bearing(places[np.abs(np.linalg.norm(places - centre, axis=1) - radius) < 25][:1] - pivot).tolist()
    if len(ends) == 2:
        start = float(near(ends[0]))
        end = start + (ends[1] - start) % 360
        between = (bearing(points[kept] - pivot) - start + 5) % 360 < end - start + 10
        if end - start > WIDE_SWEEP_DEG if closed else between.mean() > 0.93 and end - start < last - first + 60:
            return Ring(centre, radius, pivot, start, end, ends_seen=True)
    return Ring(centre, radius, pivot, first, last, ends_seen=False)


def major_ticks(maps: Maps) -> tuple[Floats, Floats]:
    """The places of the ticks that look as if they carry a numeral, and how much so."""
    places, heights = peaks(maps.tick, TICK_HEAT)
    for heat in (maps.start, maps.end):  # an end of the scale is a major tick, however plain it looks
        for place, height in zip(*(each[:1] for each in peaks(heat, 2 * END_HEAT)), strict=True):
            if not (np.linalg.norm(places - place, axis=1) < 4).any():
                places, heights = np.vstack([places, place]), np.append(heights, height / 2)
    return in_face(places), heights


def _ring_points(heat: Map) -> tuple[Floats, Floats]:
    rows, columns = np.nonzero(heat > RING_HEAT)
    if len(rows) < 60:
        raise UnclearError("no scale can be made out")
    return in_face(np.stack([columns, rows], 1).astype(float)), heat[rows, columns].astype(float) ** 2


def _robust_circle(points: Floats, weights: Floats) -> tuple[Floats, float, NDArray[np.bool_]]:
    """The circle that most of the points lie on, and which those are."""

    def close(centre: Floats, radius: float) -> NDArray[np.bool_]:
        return np.asarray(np.abs(np.linalg.norm(points - centre, axis=1) - radius) < 1.5 * RING_TOLERANCE)

    triples = np.random.default_rng(0).choice(len(points), (40, 3), p=weights / weights.sum())
    guesses = [fit_circle(points, weights), *(fit_circle(points[triple]) for triple in triples)]
    centre, radius = max(guesses, key=lambda circle: weights[close(*circle)].sum())
    for _ in range(3):
        kept = close(centre, radius)
        centre, radius = fit_circle(points[kept], weights[kept])
    return centre, radius, kept


def _extent(angles: Floats) -> tuple[float, float]:
    """The first and last angle of an arc: the two sides of its widest gap."""
    ordered = np.sort(angles)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    first = float(ordered[(gaps.argmax() + 1) % len(ordered)])
    return first, first + 360 - float(gaps.max())


def _convergence(face: Face, centre: Floats, radius: float, first: float, last: float) -> Floats:
    """The point that the ticks aim at: the gradient across a tick is at right angles to the way there."""
    grey = cv2.GaussianBlur(to_grey(face.pixels).astype(np.float32), (0, 0), 1.0)
    grid = rays(centre, np.arange(first, last, 0.4), radius + np.arange(-4, 5, 2))
    gradient = np.stack([sample(cv2.Scharr(grey, -1, 1 - axis, axis), grid) for axis in (0, 1)], -1).reshape(-1, 2)
    points = grid.reshape(-1, 2)
    strength = np.linalg.norm(gradient, axis=1) + 1e-6
    normals = gradient / strength[:, None]
    weights = np.minimum(strength / np.percentile(strength, 90), 1) ** 2 * ((points > 0) & (points < FACE_SIZE)).all(1)
    pivot = centre
    for tolerance in (0.25, 0.2, 0.15, 0.15, 0.15):
        miss = (normals * (points - pivot)).sum(1) / (tolerance * radius)
        weighted = normals * (weights * np.maximum(1 - miss**2, 0) ** 2)[:, None]
        # The added identity holds the answer at the centre when the ticks are too blurred to say.
        pull = weighted.T @ (normals * (points - centre)).sum(1)
        pivot = centre + np.linalg.solve(
            weighted.T @ normals + (10 if last - first > WIDE_SWEEP_DEG else 2) * np.eye(2), pull
        )
    return pivot if np.linalg.norm(pivot - centre) < 0.6 * radius else centre
