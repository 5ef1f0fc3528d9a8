"""Why a component that is graded as sound may still not pass."""

import numpy as np

from roundsman.frames.thermal.radiometry import Celsius, Thermogram
from roundsman.geometry import Layout
from roundsman.inspections.thermal.regions import SKY_BELOW_C, SKY_GAP_K, two_clusters

MOST_UNREAD = 0.2  # of a component's box, or of a frame that is searched for hot spots
HOTTEST_AIR_C, ROOM_C = 40.0, 20.0  # switchgear is rated for air up to the first; a warmer scene may be a hot thing


def frame_doubt(thermogram: Thermogram, layout: Layout, *, searched: bool) -> str | None:
    """With `searched`, any part of the frame could hold the hot spot."""
    celsius = thermogram.celsius
    if np.nanmin(celsius) == np.nanmax(celsius):
        return "every pixel has the same temperature, which no working sensor gives"
    if searched and not thermogram.raw:  # in a FLIR file, a pixel with no reading is one that is too cold
        unread = np.isnan(celsius[layout.mask(*celsius.shape[::-1])])
        if unread.size and unread.mean() > MOST_UNREAD:
            return (
                f"{unread.mean():.0%} of its pixels have no reading; if they never have, leave them out with --ignore"
            )
    return None


def coolest_ambient(celsius: Celsius, estimate_c: float) -> float:
    """What the air may be instead, if the estimate is the temperature of something hot that fills the view."""
    sample = celsius[:: 1 + len(celsius) // 80, :: 1 + celsius.shape[1] // 80]
    sample = sample[sample <= estimate_c + SKY_GAP_K]
    level, gap = two_clusters(sample)
    if gap > SKY_GAP_K and (cool_c := float(np.median(sample[sample <= level]))) >= SKY_BELOW_C:
        estimate_c = min(estimate_c, cool_c)
    return ROOM_C if estimate_c > HOTTEST_AIR_C else estimate_c
