"""Which pixels are the component: from a coarse box or zone to a mask, by two-cluster splits of the temperatures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from roundsman.frames.thermal.radiometry import Celsius
from roundsman.geometry import Box

Mask = NDArray[np.bool_]

LEAST_CONTRAST_K = 1.0  # between two clusters; less is noise
MARGIN = 0.35  # of a detector's box, added on each side, to see what runs on past it
LEAST_FIT = 0.3  # IoU of a blob's box with the detector's
HOT_SPOT_K = 3.0  # above ambient
MOST_HOT_SPOTS, MOST_TRIES = 8, 24
RIM_PX, AMPLE_CORE_PX = 2, 25
BLEED_SPREADS = 6  # median deviations above the component's own temperature
SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Region:
    box: Box
    mask: Mask  # of the box
    before_hotter: bool = False  # then its rim is mixed with something hotter
    untrusted: Mask | None = None  # and so are these pixels

    @classmethod
    def of(cls, mask: Mask, within: Box, before_hotter: bool = False) -> Region:
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = Box(within.x0 + x, within.y0 + y, within.x0 + x + width, within.y0 + y + height)
        return cls(box, mask[y : y + height, x : x + width], before_hotter)

    @property
    def core(self) -> Mask:
        """Less the rim, whose pixels are part background: two pixels of it, or one if that would leave too little."""
        once = cv2.erode(self.mask.view(np.uint8), SQUARE, borderValue=(0,))
        twice = cv2.erode(once, SQUARE, borderValue=(0,))
        core = np.asarray((twice if twice.sum() >= AMPLE_CORE_PX else once) > 0)
        return core if self.untrusted is None else core & ~self.untrusted


def two_clusters(values: Celsius) -> tuple[float, float]:
    """The level between the two clusters of k-means, and the gap between their means.

    In one dimension the best split is found exactly, by trying each place in the sorted values.
    """
    ordered = np.sort(values, axis=None).astype(np.float64)
    if len(ordered) < 2:
        return np.inf, 0.0
    below, sums = np.arange(1, len(ordered)), ordered.cumsum()
    low, high = sums[:-1] / below, (sums[-1] - sums[:-1]) / below[::-1]
    best = int(np.argmax(below * below[::-1] * (high - low) ** 2))
    return float(low[best] + high[best]) / 2, float(high[best] - low[best])


def _without_wires(mask: Mask, width_px: int) -> Mask:
    kernel = np.ones((width_px | 1,) * 2, np.uint8)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, kernel, borderValue=(0,)) > 0)


def _blob_at(mask: Mask, index: int) -> Mask:
    _, blobs = cv2.connectedComponents(mask.view(np.uint8))
    return np.asarray(blobs == blobs.flat[index])


def in_zone(celsius: Celsius, box: Box, inside: Mask, ambient_c: float) -> Region | None:
    """The warm blob that holds the zone's hottest pixel, so that nothing hot in a zone is ever passed over."""
    crop, inside = celsius[box.slices], inside[box.slices]
    if not inside.any():
        return None
    level, gap = two_clusters(crop[inside])
    if gap < LEAST_CONTRAST_K:  # the zone lies wholly on one thing: the component if it is warm, or else nothing
        return Region.of(inside.copy(), box) if crop[inside].mean() >= ambient_c + HOT_SPOT_K else None
    hottest = int(np.where(inside, crop, -np.inf).argmax())
    warm = inside & (crop > level)
    solid = _without_wires(warm, 3)
    return Region.of(_blob_at(solid if solid.flat[hottest] else warm, hottest), box)


def in_box(celsius: Celsius, box: Box) -> Region | None:
    """The blob that best fits a detector's box.

    One split is enough against the sky. Before something hot the component may be the cooler cluster, or share one
    with part of its background, so each cluster is split again.
    """
    pad = max(3, round(MARGIN * max(box.width, box.height)))
    around = Box(box.x0 - pad, box.y0 - pad, box.x1 + pad, box.y1 + pad).within(Box(0, 0, *celsius.shape[::-1]))
    crop = celsius[around.slices]
    wire_px = max(3, min(box.width, box.height) // 4) if min(box.width, box.height) > 5 else 1
    middle = Box(box.x0 + RIM_PX, box.y0 + RIM_PX, box.x1 - RIM_PX, box.y1 - RIM_PX)
    best, best_fit = None, LEAST_FIT
    for low, high in _bands(crop, celsius[box.slices]):
        band = (crop > low) & (crop <= high)
        if high < np.inf:  # a hot bolt is part of the component; what is hot and reaches the box's edge is not
            count, hot, extents, _ = cv2.connectedComponentsWithStats((crop > high).view(np.uint8))
            spots = {number: _placed(extents[number], around) for number in range(1, count)}
            band |= np.isin(hot, [number for number, spot in spots.items() if spot.within(middle) == spot])
        count, blobs, extents, _ = cv2.connectedComponentsWithStats(_without_wires(band, wire_px).view(np.uint8))
        for number in range(1, count):
            if (fit := _placed(extents[number], around).iou(box)) > best_fit:
                best = Region.of(blobs == number, around, high < np.inf)
                best_fit = fit + 0.05  # simpler bands come first, and a later one must do clearly better
    return _without_bleed(best, celsius) if best and best.before_hotter else best


def _without_bleed(region: Region, celsius: Celsius) -> Region:
    """Where a wire leaves the component before something hotter, the blur of the two is warm enough to join it."""
    crop = celsius[region.box.slices]
    usual = np.median(crop[region.mask])
    warm = region.mask & (
        crop > usual + max(LEAST_CONTRAST_K, BLEED_SPREADS * np.median(np.abs(crop[region.mask] - usual)))
    )
    _, blobs = cv2.connectedComponents(warm.view(np.uint8))
    rim = cv2.erode(region.mask.view(np.uint8), SQUARE, borderValue=(0,)) == 0
    bleed = warm & np.isin(blobs, blobs[warm & rim])
    return replace(region, untrusted=bleed)


def _placed(extent: NDArray[np.int32], within: Box) -> Box:
    x, y, width, height = extent[:4].tolist()
    return Box(within.x0 + x, within.y0 + y, within.x0 + x + width, within.y0 + y + height)


def _bands(around: Celsius, inside: Celsius) -> Iterator[tuple[float, float]]:
    for values in (inside, around):
        level, gap = two_clusters(values)
        if gap < LEAST_CONTRAST_K:
            continue
        yield level, np.inf
        (lower, lower_gap), (upper, upper_gap) = (
            two_clusters(values[values <= level]),
            two_clusters(values[values > level]),
        )
        if upper_gap >= LEAST_CONTRAST_K:
            yield from ((upper, np.inf), (level, upper))
        if lower_gap >= LEAST_CONTRAST_K:
            yield from ((lower, np.inf), (lower, level))
        yield -np.inf, level


def hot_spots(celsius: Celsius, watched: Mask, ambient_c: float) -> list[Region]:
    """The separate peaks, the hottest first, each out to half of its rise. With none, all that is watched."""
    whole = Box(0, 0, *celsius.shape[::-1])
    left, taken = np.where(watched, celsius, -np.inf), np.zeros_like(watched)
    regions: list[Region] = []
    for _ in range(MOST_TRIES):
        peak = int(left.argmax())
        if left.flat[peak] < ambient_c + HOT_SPOT_K or len(regions) == MOST_HOT_SPOTS:
            break
        blob = _blob_at(watched & (celsius > (left.flat[peak] + ambient_c) / 2), peak)
        if not (blob & taken).any():  # otherwise it is the flank of a hotter one
            regions.append(Region.of(blob, whole))
        taken |= blob
        left[blob] = -np.inf
    return regions or [Region.of(watched, whole)]
