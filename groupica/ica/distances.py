"""Distances between two unmixing matrices (Q, Q) that ignore the order and signs of rows."""

import numpy as np

from groupica.ica.matching import assign
from groupica.ica.optimise import unit_rows


def minimum_distance(estimate: np.ndarray, reference: np.ndarray) -> float:
    """The minimum distance index (Ilmonen et al. 2010): 0 for equal matrices, at most 1."""
    return distance_from_permutation(estimate @ np.linalg.inv(reference))


def distance_from_permutation(product: np.ndarray) -> float:
    """The minimum distance index, given the estimate times the true mixing matrix."""
    shares = unit_rows(product) ** 2
    shares[assign(-shares)] = 0  # summing what is left avoids cancellation near 0
    return float(np.sqrt(shares.sum() / max(len(shares) - 1, 1)))


def amari(estimate: np.ndarray, reference: np.ndarray) -> float:
    """Amari's error, scaled to [0, 1]. Unlike the minimum distance it depends on row lengths."""
    product = np.abs(estimate @ np.linalg.inv(reference))
    excess = sum(np.sum(product.sum(axis) / product.max(axis) - 1) for axis in (0, 1))
    return float(excess / (2 * len(product) * max(len(product) - 1, 1)))


def matched_frobenius(first: np.ndarray, second: np.ndarray) -> float:
    """Root mean square difference per entry after matching rows; spare rows are left out."""
    cost = np.minimum(
        np.linalg.norm(first[:, None] - second, axis=2),
        np.linalg.norm(first[:, None] + second, axis=2),
    )
    return float(np.sqrt(np.mean(cost[assign(cost)] ** 2) / first.shape[1]))
