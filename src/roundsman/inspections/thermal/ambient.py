"""The air's temperature, from the scene alone: that of its surfaces, less the sky and whatever is hot."""

from dataclasses import dataclass

import cv2
import numpy as np

from roundsman.frames.thermal.radiometry import Celsius
from roundsman.inspections.thermal.regions import SQUARE, Mask, two_clusters

SAMPLES_A_SIDE = 80
HOTTEST_AIR_C, ROOM_C = 40.0, 20.0  # switchgear is rated for air up to the first; a warmer scene may be a hot thing
APART_K = 10.0  # between two clusters, for one of them to be something other than the air's temperature
SKY_RANGE_C = (-20.0, 10.0)  # a background below this is seldom a wall, and one above it seldom the sky
SKY_WARMING_K = (3.0, 8.0)  # from the top of the picture to the bottom: one sign, and two. Indoors the top is warmer
ABOVE_SKY_K = 4.0  # thin cloud and haze stay within this of the sky around them
LEAST_SOLID = 0.02  # of the picture: less is wires, and the components themselves
OUTDOOR_QUANTILE = 0.3  # of what is not sky; the sun and chimneys warm much of that, and little cools it
LEAST_COOL = 0.05  # of the surfaces: less is bare metal that mirrors the sky, or a cold pipe


@dataclass(frozen=True)
class Ambient:
    """What fails against the likely temperature fails. What passes must do so against the coolest too."""

    likely_c: float
    coolest_c: float


def estimate_ambient(celsius: Celsius) -> Ambient:
    sample = celsius[:: 1 + len(celsius) // SAMPLES_A_SIDE, :: 1 + celsius.shape[1] // SAMPLES_A_SIDE]
    background, signs = _background(sample)
    if signs <= 0 or background.all():
        return _of_surfaces(sample.ravel(), 0.5)
    # Wires and outlines are part sky, and a cloud is no warmer than the horizon.
    solid = (cv2.dilate(background.view(np.uint8), SQUARE) == 0) & (sample > sample[background].max())
    background_c = float(np.median(sample[background]))
    if solid.mean() < LEAST_SOLID:  # all that is known is that the air is no warmer than the warmest thing
        return Ambient(min(float(celsius.max()), HOTTEST_AIR_C), background_c)
    ambient = _of_surfaces(sample[solid], OUTDOOR_QUANTILE)
    if signs >= 2:
        return ambient
    # It is either the sky, or a cold room in which all else is hot.
    return Ambient(min(ambient.likely_c, HOTTEST_AIR_C), min(ambient.coolest_c, background_c))


def _of_surfaces(values: Celsius, quantile: float) -> Ambient:
    """A quantile of their temperatures, unless that is of something hot which fills the view."""
    likely_c = coolest_c = float(np.quantile(values, quantile))
    values = values[values <= likely_c + APART_K]
    level, gap = two_clusters(values)
    if gap > APART_K and np.mean(values <= level) >= LEAST_COOL:
        coolest_c = min(coolest_c, float(np.median(values[values <= level])))
    return Ambient(likely_c, ROOM_C if coolest_c > HOTTEST_AIR_C else coolest_c)


def _background(sample: Celsius) -> tuple[Mask, int]:
    """The coldest thing that reaches the top of the picture, and how many signs there are that it is the sky.

    Cold alone does not make it so. The sky also warms towards the horizon, and has the ground beneath it.
    """
    by_row = np.quantile(sample, 0.03, axis=1, keepdims=True).astype(np.float32)
    lows = cv2.medianBlur(by_row, 5).ravel()  # a level wire fills a row or two
    # Where it ends, the coldest reading of a row jumps.
    jumps = np.flatnonzero(lows[3:] - lows[:-3] > ABOVE_SKY_K + 3 * np.median(np.abs(np.diff(lows, prepend=lows[0]))))
    last = jumps[0] if len(jumps) else len(lows) - 1
    coldest = np.r_[lows[: last + 1], np.full(len(lows) - last - 1, lows[last])]
    background = sample <= coldest[:, None] + ABOVE_SKY_K
    usual_c = float(np.median(sample[background]))
    if background.all() or np.median(sample[~background]) - usual_c < ABOVE_SKY_K:
        return background, 0
    warming_k = (lows[last] - lows[0]) * len(lows) / max(last, len(lows) / 2)
    signs = [*np.less(SKY_WARMING_K, warming_k), background[-1].mean() < 0.5, usual_c < SKY_RANGE_C[0]]
    return background, int(np.sum(signs)) - (usual_c >= SKY_RANGE_C[1])
