"""The needle of a dial that has not been seen before: picked on the network's map, then measured on its edges."""

from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.frames.frame import to_grey
from roundsman.inspections.gauge.finder import Face, Maps, in_cells, in_face
from roundsman.inspections.gauge.polar import Floats, UnclearError, bearing, heading, near, peaks, rays, sample
from roundsman.inspections.gauge.ring import WIDE_SWEEP_DEG, Ring

LEAST_HEAT = 0.2  # mean along the outer part of the ray
RIVAL_SHARE = 0.7  # a second pointer this strong cannot be told from the needle
RIVAL_APART_DEG = 9
CORRIDOR = 10.0  # face pixels either side of the line, within which its heat is gathered
WIDEST_HALF = 14  # face pixels: half of the widest needle's shaft
REDDER = 0.12  # of the full range: how much redder a drag pointer is than the needle beside it
HIGHEST_NEEDLE = 0.12  # above the face, in ring radii; this bounds the parallax


@dataclass(frozen=True)
class Needle:
    """A line in face pixels, from near the pivot towards the tip."""

    root: Floats
    tip: Floats
    strength: float
    doubt_deg: float

    @property
    def direction(self) -> Floats:
        return np.asarray((self.tip - self.root) / np.linalg.norm(self.tip - self.root))


def find_needle(face: Face, maps: Maps, ring: Ring) -> Needle:
    return _on_edges(face, rough_needle(face, maps, ring))


def find_hub(maps: Maps, ring: Ring) -> Floats:
    """Where the needle turns, which parallax moves off the pivot."""
    places = in_face(peaks(maps.hub, 0.2)[0])
    places = places[np.linalg.norm(places - ring.pivot, axis=1) < 0.35 * ring.radius]
    return np.asarray(places[0] if len(places) else ring.pivot)


def rough_needle(face: Face, maps: Maps, ring: Ring) -> Needle:
    """The network marks the needle from hub to tip, and neither its tail, its shadow nor a drag pointer."""
    hub, angles = find_hub(maps, ring), np.arange(0.0, 360)
    grid = rays(hub, angles, np.linspace(0.3, 0.95, 30) * ring.radius)
    # A cover may hide the inner half, so only the better part of each ray counts.
    along = np.sort(sample(maps.needle, in_cells(grid)), 0)[10:].mean(0)
    tips = sample(maps.tip, in_cells(rays(hub, angles, np.linspace(0.6, 1.2, 20) * ring.radius))).max(0)
    scores = along + 0.3 * tips
    best = int(scores.argmax())
    if scores[best] < LEAST_HEAT:
        raise UnclearError("no needle can be made out")
    summits = (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
    others = np.where(summits & (np.abs(near(angles - best)) > RIVAL_APART_DEG), scores, 0)
    rival = int(others.argmax())
    if others[rival] > RIVAL_SHARE * scores[best]:
        colours = sample(face.pixels, grid[:, [best, rival]]) / 255
        redness = np.percentile(colours[..., 0] - colours[..., 1:].mean(-1), 75, axis=0)
        if abs(redness[0] - redness[1]) < REDDER:
            raise UnclearError("two pointers show, and it is not clear which is the needle")
        best = (best, rival)[int(redness.argmin())]

    rows, columns = np.nonzero(maps.needle > 0.2 * along[best])
    points, heat = in_face(np.stack([columns, rows], 1).astype(float)), maps.needle[rows, columns].astype(float) ** 2
    middle, direction, reach = hub, heading(best), np.zeros(1)
    for _ in range(3):
        across = (points - middle) @ (direction[1], -direction[0])
        kept = (np.abs(across) < CORRIDOR) & ((points - hub) @ direction > 0)
        if kept.sum() < 8:
            raise UnclearError("no needle can be made out")
        # The hub joins the fit, so that a needle of which little shows still has a direction.
        cloud, weights = np.vstack([points[kept], hub]), np.append(heat[kept], 0.05 * heat[kept].sum())
        middle = np.average(cloud, 0, weights)
        axis = np.linalg.eigh(np.cov(cloud.T, aweights=weights))[1][:, 1]
        direction = axis * np.sign(axis @ direction)
        reach = (points[kept] - middle) @ direction
    return Needle(middle + direction * reach.min(), middle + direction * reach.max(), float(scores[best]), 0.8)


def _on_edges(face: Face, rough: Needle) -> Needle:
    """Refits the line midway between the needle's two edges. A shadow's edges are softer, and lose."""
    length, direction = float(np.linalg.norm(rough.tip - rough.root)), rough.direction
    normal = np.array([-direction[1], direction[0]])
    stations, step = np.arange(0.15 * length, 0.95 * length, 2), 0.5
    offsets = np.arange(-WIDEST_HALF - 8, WIDEST_HALF + 8 + step, step)
    if len(stations) < 10:
        return rough
    grid = rough.root + stations[:, None, None] * direction + offsets[:, None] * normal
    strip = cv2.GaussianBlur(sample(to_grey(face.pixels).astype(np.float32), grid), (0, 0), 1.5, sigmaY=1.0)
    if np.median(strip[:, np.abs(offsets) < 2]) > np.median(strip):
        strip = -strip
    slope = np.gradient(strip, axis=1)

    # Each edge is the straight line along which the brightness falls, or rises, most.
    share = (stations - stations[0]) / (stations[-1] - stations[0])
    inner, outer = np.meshgrid(np.arange(-3, WIDEST_HALF, 0.25), np.arange(-4, 8, 0.25))
    paths = inner.reshape(-1, 1) * (1 - share) + outer.reshape(-1, 1) * share
    edges, supports = [], []
    for side in (-1, 1):
        columns = (side * paths - offsets[0]) / step
        met = side * sample(slope, np.stack(np.broadcast_arrays(columns, np.arange(len(stations))), -1))
        support = (np.sign(met) * np.abs(met) ** 0.7).mean(1)
        edges.append(side * paths[support.argmax()])
        supports.append(support.max())
    axis, width = (edges[0] + edges[1]) / 2, edges[1] - edges[0]
    if min(supports) < 0.4 * max(supports) or width.min() < 0 or np.abs(axis).max() > 4:
        return rough
    root, tip = (
        rough.root + direction * at + normal * np.polyval(np.polyfit(stations, axis, 1), at) for at in (0, length)
    )
    return Needle(root, tip, rough.strength, 0.3)


def parallax_limit(face: Face) -> tuple[Floats, float]:
    """The axis along which the tilt displaces a raised needle, and the most that it can, in ring radii."""
    _, radii, axes = np.linalg.svd(face.outline.shape)
    return axes[1], HIGHEST_NEEDLE * float(np.sqrt((radii[0] / radii[1]) ** 2 - 1))


def needle_angle(face: Face, ring: Ring, needle: Needle) -> tuple[float, float]:
    """The angle on the scale, and its doubt.

    Seen from the side, a needle seems to stand beside its true place, but it still points the true way. So the place
    where it crosses the ring is moved towards its direction, by no more than the tilt can explain.
    """
    crossing = float(ring.angles(ring.crossing(needle.root, needle.direction)))
    axis, shift = parallax_limit(face)
    most = float(np.degrees(shift * abs(axis @ (needle.direction[1], -needle.direction[0]))))
    if ring.sweep_deg < WIDE_SWEEP_DEG:
        return crossing, float(np.hypot(needle.doubt_deg, 0.15 * most))
    aside = float(near(bearing(needle.direction) - crossing))
    parallax = float(np.clip(aside, -most, most))
    return crossing + parallax, float(np.linalg.norm([needle.doubt_deg, 0.35 * parallax, 0.5 * (aside - parallax)]))
