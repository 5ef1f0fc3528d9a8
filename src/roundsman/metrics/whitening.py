"""Rescaling features so that plain distance counts a usual variation as small and an unusual one as large."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Spread:
    """The principal axes of a covariance (rows of `axes`) and the variance along each, largest first."""

    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, residuals: Floats) -> Spread:
        """From N x D offsets from their mean. Works in the smaller of N and D."""
        count, width = residuals.shape
        if count >= width:
            variances, vectors = np.linalg.eigh(residuals.T @ residuals / count)
            axes = vectors.T
        else:
            variances, vectors = np.linalg.eigh(residuals @ residuals.T / count)
            axes = vectors.T @ residuals
            axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-12)
        keep = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1]
        return cls(axes[keep].astype(np.float32), variances[keep].astype(np.float32))

    def damping(self, shrinkage: float) -> Floats:
        """Rows R such that x - (x Rᵀ) R is x whitened, up to a constant factor.

        `shrinkage` adds that share of the mean variance to every direction, as few examples leave most unexplored.
        """
        floor = shrinkage * self.variances.sum() / self.axes.shape[1]
        return np.asarray(self.axes * np.sqrt(1 - np.sqrt(floor / (self.variances + floor)))[:, None], np.float32)


def whitening_matrix(covariance: Floats, shrinkage: float = 0.3) -> Floats:
    """The symmetric matrix that whitens, with `shrinkage` of the mean variance added in every direction."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / np.sqrt(np.maximum(variances, 0) + shrinkage * variances.mean() + 1e-6) @ axes.T)


def whiten(features: Floats, damping: Floats) -> Floats:
    return features - (features @ damping.T) @ damping


def squared_distances(these: Floats, those: Floats) -> Floats:
    """Between each of N and each of M vectors: N x M."""
    products = these @ those.T
    products *= -2
    products += np.einsum("nd,nd->n", these, these)[:, None]
    products += np.einsum("md,md->m", those, those)
    np.maximum(products, 0, out=products)
    return products
