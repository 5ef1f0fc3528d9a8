"""The threshold, from the strengths of good pictures that were left out, and of bad ones if there are any."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from roundsman.inspections.anomaly.preparing import LEAST_GOOD
from roundsman.inspections.anomaly.scoring import Fusion
from roundsman.metrics.thresholds import Calibration, Numbers, good_reach

SUSPECT = 4.5  # deviations above the other good pictures
MOST_SUSPECT_SHARE = 0.15
# A picture that is left out meets banks from three quarters of the others, and so scores higher than a new one will:
# by this many deviations with this many pictures, and by less with more.
FOLD_BIAS, FOLD_BIAS_COUNT = 0.2, 32
# Bad examples may move the threshold this far, as shares of its reach. Further up, flaws never shown would pass.
LOWEST_SHARE, HIGHEST_SHARE, CLEARANCE = 0.85, 1.15, 0.9
LEAST_TAIL, LONGEST_TAIL = 2, 1.25


def false_reject_aim(count: int) -> float:
    """Few pictures leave good and bad closer together, so there the default gives up a few more good parts.

    It stops falling, or more teaching would let more bad parts through.
    """
    return max(0.025, 0.012 + 0.85 / count)


def suspects(fusion: Fusion, strengths: Numbers) -> NDArray[np.bool_]:
    """Which good pictures lie so far out that they may be bad. `strengths` is pictures x zones."""
    excess = ((strengths - fusion.average_centres) / fusion.average_deviations).max(axis=1)
    most = min(int(np.ceil(MOST_SUSPECT_SHARE * len(excess))), len(excess) - LEAST_GOOD + 1)
    return np.asarray((excess > SUSPECT) & (excess >= np.sort(excess)[-most]))


def parts_among(strengths: Numbers) -> int:
    """How many independent pictures a video's frames are worth: those of a part that moves by score much alike."""
    offsets, count = strengths - strengths.mean(axis=0), len(strengths)
    likeness = float((offsets[1:] * offsets[:-1]).sum() / ((offsets**2).sum() + 1e-12))
    if likeness < 2 / np.sqrt(count):  # as chance gives
        return count
    return max(min(count, LEAST_GOOD), round(count * (1 - likeness) / (1 + likeness)))


def calibrate(fusion: Fusion, good: Numbers, count: int, bad: Numbers) -> Calibration:
    """`good` is worth `count` independent pictures. Suspects are among them, as most turn out to be good."""
    aim, deviations = false_reject_aim(count), fusion.average_deviations
    means = fusion.average_centres - FOLD_BIAS * min(1, FOLD_BIAS_COUNT / count) * deviations
    calibration = Calibration(means, deviations, good_reach(count, aim, good.shape[1]), count)
    # Many pictures show the tail of the good scores, which is often longer than a normal one.
    if (allowed := int(aim * count)) >= LEAST_TAIL:
        seen = np.sort(2 * calibration.scores(good).max(axis=1) - 1)[-allowed * len(good) // count - 1]
        calibration = replace(calibration, deviations=deviations * np.clip(seen, 1, LONGEST_TAIL))
    shares = CLEARANCE * (2 * calibration.scores(bad).max(axis=1) - 1)
    if not (shares >= LOWEST_SHARE).any():
        return calibration
    share = min(shares[shares >= LOWEST_SHARE].min(), HIGHEST_SHARE if (shares >= LOWEST_SHARE).all() else 1.0)
    return replace(calibration, reach=calibration.reach * float(share))
