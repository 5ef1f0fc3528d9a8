import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from roundsman.metrics.rates import auroc, wilson_interval
from roundsman.metrics.thresholds import false_rejects_at, good_reach
from roundsman.metrics.whitening import Spread, whiten

SCORES = st.lists(st.integers(0, 9), min_size=1, max_size=20)


@given(SCORES, SCORES)
def test_auroc_agrees_with_scikit_learn(good, bad):
    assert auroc(good, bad) == pytest.approx(roc_auc_score([0] * len(good) + [1] * len(bad), good + bad))


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (58, 60), (360, 360)])
def test_interval_agrees_with_scipy(hits, total):
    assert wilson_interval(hits, total) == pytest.approx(
        binomtest(hits, total).proportion_ci(method="wilson"), abs=1e-6
    )


def false_rejects(draw, count, zones):
    scores = draw(size=(20_000, count + 1, zones))
    taught, fresh, reach = scores[:, 1:], scores[:, 0], good_reach(count, 0.04, zones)
    assert false_rejects_at(count, reach, zones) == pytest.approx(0.04)
    return (fresh > taught.mean(axis=1) + reach * taught.std(axis=1, ddof=1)).any(axis=1).mean()


@pytest.mark.parametrize("count", [8, 32])
def test_the_false_reject_rate_is_as_stated_and_zones_do_not_raise_it(count):
    normal = np.random.default_rng(0).normal
    assert false_rejects(normal, count, 1) == pytest.approx(0.04, abs=0.005)
    assert false_rejects(normal, count, 12) < 0.045


def test_zones_do_not_multiply_the_false_rejects_of_long_tailed_scores():
    gumbel = np.random.default_rng(0).gumbel
    assert false_rejects(gumbel, 100, 12) < 1.2 * false_rejects(gumbel, 100, 1)


@pytest.mark.parametrize("count", [6, 200])
def test_whitened_distance_is_the_shrunk_mahalanobis_distance(count):
    rng = np.random.default_rng(0)
    residuals, probe = (rng.normal(size=(count, 12)) * np.arange(1, 13)).astype("f4"), rng.normal(size=12).astype("f4")
    covariance = residuals.T @ residuals / count
    floor = 0.3 * covariance.trace() / 12
    expected = floor * probe @ np.linalg.solve(covariance + floor * np.eye(12), probe)
    assert (whiten(probe, Spread.of(residuals).damping(0.3)) ** 2).sum() == pytest.approx(expected, rel=1e-3)
