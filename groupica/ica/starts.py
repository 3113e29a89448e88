"""Starting rotations."""

import numpy as np

from groupica.ica.optimise import polar


def givens(angles: np.ndarray) -> np.ndarray:
    """The rotations (..., Q, Q) with these Q (Q - 1) / 2 angles, for pairs (1, 2), (1, 3), ..."""
    angles = np.asarray(angles, dtype=float)
    size = round((1 + np.sqrt(1 + 8 * angles.shape[-1])) / 2)
    w = np.tile(np.eye(size), (*angles.shape[:-1], 1, 1))
    cos, sin = np.cos(angles)[..., None], np.sin(angles)[..., None]
    for pair, (i, j) in enumerate(zip(*np.triu_indices(size, 1), strict=True)):
        c, s, upper, lower = cos[..., pair, :], sin[..., pair, :], w[..., i, :], w[..., j, :]
        w[..., i, :], w[..., j, :] = c * upper + s * lower, c * lower - s * upper
    return w


def latin_hypercube_starts(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """(count, size, size) rotations whose Givens angles each visit `count` equal strata once."""
    pairs = size * (size - 1) // 2
    strata = rng.permuted(np.tile(np.arange(count)[:, None], pairs), axis=0)
    span = np.where(np.arange(pairs) < size - 1, 2 * np.pi, np.pi)
    return givens((strata + rng.random(strata.shape)) / count * span)


def random_rotation(size: int, rng: np.random.Generator) -> np.ndarray:
    """An orthogonal matrix from the uniform (Haar) law."""
    return polar(rng.standard_normal((size, size)))
