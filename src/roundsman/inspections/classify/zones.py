"""Teaching a head for each zone from labels that are given for the whole picture.

A picture labelled 'run' shows the run in one zone, and good paint in the others. Teaching every zone that it is a run
would fail good parts, so each bad picture is first traced to the zones where it stands out from the good ones.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roundsman.inspections.classify.head import Fit, Indices, fit_head
from roundsman.inspections.classify.model import fail_log_odds
from roundsman.metrics.thresholds import good_reach
from roundsman.metrics.whitening import Floats

STANDS_OUT = 4.0  # in deviations of the good pictures' scores
ZONE_FALSE_REJECTS = 0.01  # for the part, shared among its zones
ROUNDS = 2
LEAST_TRACED = 2  # one picture of a class in a zone cannot be checked by leaving it out


def fit_views(
    features: Sequence[Floats], labels: Indices, groups: Indices, passing: NDArray[np.bool_], margin: float, seed: int
) -> tuple[list[Fit], list[float]]:
    """A fit and a threshold for each view."""

    def fit_all(uses: NDArray[np.bool_]) -> list[Fit]:
        pairs = zip(features, uses, strict=True)
        return [fit_head(each, labels, groups, use=use, margin=margin, seed=seed) for each, use in pairs]

    good = passing[labels]
    if len(features) == 1 or good.all() or not good.any():
        return fit_all(np.ones((len(features), len(labels)), np.bool_)), [0.0] * len(features)

    fits = fit_all(np.tile(good, (len(features), 1)))
    for _ in range(ROUNDS):
        # How far a picture lies from the good classes, and how much nearer to a bad one once those are known.
        away = [np.log(fit.held_out[:, passing[fit.head.classes]].min(axis=1) + 1e-9) for fit in fits]
        towards = [_failing(fit, passing) for fit in fits]
        excess = np.array([np.fmax(_standard(a, good), _standard(t, good)) for a, t in zip(away, towards, strict=True)])
        uses = good | (excess == excess.max(axis=0)) | (excess > np.maximum(STANDS_OUT, excess.max(axis=0) / 2))
        for use in uses:
            for label in np.flatnonzero(~passing):
                if len(np.unique(groups[use & (labels == label)])) < LEAST_TRACED:
                    use[labels == label] = False
        fits = fit_all(uses)

    reach = good_reach(int(good.sum()), ZONE_FALSE_REJECTS, len(fits))
    thresholds = []
    for fit, use in zip(fits, uses, strict=True):
        scores = _failing(fit, passing)
        if not (use & ~good).any():
            thresholds.append(0.0)
            continue
        # With few good pictures the bound is loose; it must not swallow the defects that the zone was taught.
        bound = min(scores[good].mean() + reach * scores[good].std(ddof=1), np.median(scores[use & ~good]) / 2)
        thresholds.append(max(0.0, float(bound)))
    return fits, thresholds


def _failing(fit: Fit, passing: NDArray[np.bool_]) -> Floats:
    """Each picture's log-odds of failing; zeros for a head that knows no bad class."""
    known = passing[fit.head.classes]
    return fail_log_odds(fit.head.log_odds(fit.held_out), known) if not known.all() else fit.held_out[:, 0] * 0


def _standard(scores: Floats, good: NDArray[np.bool_]) -> Floats:
    return np.asarray((scores - scores[good].mean()) / (scores[good].std() + 1e-9))
