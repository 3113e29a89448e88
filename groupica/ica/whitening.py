"""Whitening by PCA or ZCA."""

from typing import NamedTuple

import numpy as np

from groupica.errors import InputError, check_choice


class Whitening(NamedTuple):
    """`z = (x - mean) @ matrix.T`, which is (V, Q); `matrix` is (Q, features)."""

    z: np.ndarray
    matrix: np.ndarray
    mean: np.ndarray


def whiten(
    x: np.ndarray, n_components: int | None = None, method: str = "pca", regularization: float = 0
) -> Whitening:
    """Whiten `x` (V, features), so that z'z / V = I, keeping float32 as it is.

    'pca' gives the leading principal components; 'zca' turns them back to be as close to `x` as
    white data can be. Each is scaled by 1 / (sqrt(eigenvalue) + `regularization`).
    """
    check_choice("whitening", method, ["pca", "zca"])
    x = np.asarray(x, dtype=np.result_type(x, np.float32))
    count, features = x.shape
    size = n_components or features
    if method == "zca" and size != features:
        raise InputError(f"ZCA keeps all {features} features. Use 'pca' to reduce them to {size}.")
    if regularization < 0:
        raise InputError(f"regularization must not be negative; got {regularization}.")
    mean = x.mean(axis=0, dtype=float)
    centred = x - mean.astype(x.dtype)
    sd, axes = _principal_axes(centred, size)
    # Rounding in `x` itself, its mean included, sets the level below which nothing is signal.
    noise = max(4 * np.finfo(x.dtype).eps, 1e-13) * (sd[0] * features**0.5 + np.abs(mean).max())
    rank = int(np.sum(sd > noise))
    if rank < size and not (regularization and size <= len(sd)):
        raise InputError(
            f"The data ({count} samples, {features} features) has rank {rank}, too low for "
            f"{size} components. Ask for at most {rank}."
        )
    axes = axes[:size] * np.sign(axes[np.arange(size), np.abs(axes[:size]).argmax(1)])[:, None]
    matrix = axes / (sd[:size, None] + regularization)
    if method == "zca":
        matrix = axes.T @ matrix
    return Whitening((matrix.astype(x.dtype) @ centred.T).T, matrix, mean)


def _principal_axes(centred: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """SDs, decreasing, and axes as rows. The covariance is quick, but squares the condition."""
    count, features = centred.shape
    if size <= features < count:
        variance, axes = np.linalg.eigh((centred.T @ centred).astype(float) / count)
        if variance[-size] > 1e4 * np.finfo(centred.dtype).eps * variance[-1]:
            return np.sqrt(np.maximum(variance[::-1], 0)), axes.T[::-1]
    _, singular, axes = np.linalg.svd(centred.astype(float), full_matrices=False)
    return singular / np.sqrt(count), axes
