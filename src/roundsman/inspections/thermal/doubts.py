"""Why a component that is graded as sound may still not pass."""

import numpy as np

from roundsman.frames.thermal.radiometry import Celsius, Thermogram
from roundsman.geometry import Layout
from roundsman.vision.quality import FEATURELESS, is_featureless

MOST_UNREAD = 0.2  # of a component's box, or of a frame that is searched for hot spots


def frame_doubt(thermogram: Thermogram, mended: Celsius, layout: Layout, *, searched: bool) -> str | None:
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
    return FEATURELESS if is_featureless(mended) else None
