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
STOP_DEG = 12
CORRIDOR = 10.0  # face pixels either side of the line, within which its heat is gathered
WIDEST_HALF = 14  # face pixels: half of the widest needle's shaft
REDDER = 0.12  # of the full range: how much redder a drag pointer is than the needle beside it
NEEDLE_HEIGHT = 0.06  # above the face, in ring radii, as a rule
LEAST_SLOPE = 0.15  # a view this far aside cannot be told from a square one by its ellipse
PIVOT_DOUBT_DEG = 2.0  # the ticks of real photos fix the pivot about this well, seen from the ring
MOST_ASIDE_DEG = 22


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
    lengths = np.linalg.norm(ring.crossing(hub, heading(angles)) - hub, axis=1)[:, None]
    grid, tip_grid = (
        hub + rays(np.zeros(2), angles, np.linspace(*ends, 30)) * lengths for ends in ((0.3, 0.95), (0.6, 1.2))
    )
    # A cover may hide the inner half, so only the better part of each ray counts.
    along = np.sort(sample(maps.needle, in_cells(grid)), 0)[10:].mean(0)
    tips = sample(maps.tip, in_cells(tip_grid)).max(0)
    scores = along + 0.3 * tips
    if ring.sweep_deg < WIDE_SWEEP_DEG:  # a panel meter's stops keep its needle near the scale
        scores *= np.abs(near(angles - ring.middle_deg)) < ring.sweep_deg / 2 + STOP_DEG
    best = int(scores.argmax())
    if scores[best] < LEAST_HEAT:
        raise UnclearError("no needle can be made out")
    summits = (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
    others = np.where(summits & (np.abs(near(angles - best)) > RIVAL_APART_DEG), scores, 0)
    rival = int(others.argmax())
    if others[rival] > RIVAL_SHARE * scores[best]:
        colours = sample(face.pixels, grid[:, [best, rival]]) / 255
        redness = np.percentile(colours[..., 0] - colours[..., 1:].mean(-1), 75, axis=0)
        # Some needles are red themselves, so redness only overturns the network's choice in a near tie.
        tied = others[rival] > 0.9 * scores[best]
        if abs(near(best - rival)) > 170 or not (
            redness[1] - redness[0] > REDDER or (tied and np.ptp(redness) > REDDER)
        ):
            raise UnclearError("two pointers show, and it is not clear which is the needle")
        best = (best, rival)[int(redness.argmin())]

    rows, columns = np.nonzero(maps.needle > 0.2 * along[best])
    points, heat = in_face(np.stack([columns, rows], 1).astype(float)), maps.needle[rows, columns].astype(float) ** 2
    middle, direction, reach = hub, heading(best), np.zeros(1)
    hub_share = 0.05 if ring.sweep_deg > WIDE_SWEEP_DEG else 0.005
    for _ in range(3):
        across = (points - middle) @ (direction[1], -direction[0])
        kept = (np.abs(across) < CORRIDOR) & ((points - hub) @ direction > 0)
        if kept.sum() < 8:
            raise UnclearError("no needle can be made out")
        # The hub joins the fit, so that a needle of which little shows still has a direction.
        cloud, weights = np.vstack([points[kept], hub]), np.append(heat[kept], hub_share * heat[kept].sum())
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


def needle_angle(face: Face, ring: Ring, needle: Needle) -> tuple[float, float]:
    """The angle on the scale, and its doubt.

    Seen from the side, a needle seems to stand beside its true place, but it still points the true way. So the place
    where it crosses the ring is moved towards its direction, as far as the tilt makes parallax the likelier cause.
    """
    crossing = float(ring.angles(ring.crossing(needle.root, needle.direction)))
    aside = float(near(bearing(needle.direction) - crossing))
    if abs(aside) > MOST_ASIDE_DEG:
        raise UnclearError("what looks like the needle does not come from the pivot")
    axis, shift = face.outline.tilt
    share, doubt = parallax_share(ring, shift * abs(axis @ (needle.direction[1], -needle.direction[0])))
    return crossing + share * aside, float(np.hypot(needle.doubt_deg, doubt))


def parallax_share(ring: Ring, slope: float) -> tuple[float, float]:
    """How much of a needle's offset from the pivot to put down to parallax, and the doubt that remains in degrees."""
    noise = PIVOT_DOUBT_DEG * (1 if ring.sweep_deg > WIDE_SWEEP_DEG else 1.5)
    expected = float(np.degrees(NEEDLE_HEIGHT * np.hypot(slope, LEAST_SLOPE)))
    share = expected**2 / (expected**2 + noise**2)
    return share, noise * share**0.5 * 0.7
