"""The two iterations that the methods share: fixed point and preconditioned L-BFGS.

Both work in relative coordinates, w <- exp(E) w, where the Hessian is nearly block diagonal
(Ablin, Cardoso and Gramfort 2018). A method supplies only a `Slope`.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MEMORY = 10
MAX_STEP = 0.5  # radians, roughly: the quadratic model means nothing further out
MAX_CUTS = 4


class Slope(NamedTuple):
    """Derivatives of a loss with respect to E, both (Q, Q)."""

    gradient: np.ndarray
    curvature: np.ndarray  # positive; the second derivative for each entry
    coupling: np.ndarray | float = 0.0  # the mixed derivative for E[i, j] and E[j, i]

    def newton(self, gradient: np.ndarray) -> np.ndarray:
        """Solve the 2 x 2 block system that pairs each entry with its transpose."""
        h, c = self.curvature, self.coupling
        return (h.T * gradient - c * gradient.T) / (h * h.T - c * c)


def polar(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal rows."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def unit_rows(w: np.ndarray) -> np.ndarray:
    return w / np.linalg.norm(w, axis=1, keepdims=True)


def cayley(w: np.ndarray, step: np.ndarray) -> np.ndarray:
    """exp(step) w to second order; an antisymmetric step keeps `w` exactly orthogonal."""
    return np.linalg.solve(np.eye(len(w)) - step / 2, w + step @ w / 2)


def rotation_slope(gradient: np.ndarray, curvature: np.ndarray, floor: float) -> Slope:
    """Restrict to rotations; `curvature` (Q,) is each source's share of a pair's curvature."""
    return Slope(gradient - gradient.T, np.maximum(curvature[:, None] + curvature, floor))


def free_slope(gradient: np.ndarray, curvature: np.ndarray, floor: float) -> Slope:
    """Couple entries as log|det w| does, and lift each block's least eigenvalue to `floor`."""
    coupling = 1 - np.eye(len(gradient))
    least = (curvature + curvature.T - np.hypot(curvature - curvature.T, 2 * coupling)) / 2
    return Slope(gradient, curvature + np.maximum(floor - least, 0), coupling)


def fixed_point(
    update: Callable[[np.ndarray], np.ndarray], w: np.ndarray, max_iter: int, tol: float
) -> tuple[np.ndarray, int, bool]:
    """Iterate w <- polar(update(w) w), which takes long strides but may cycle for ever."""
    previous = 0.0
    for iteration in range(1, max_iter + 1):
        turn = polar(update(w))
        turn *= np.where(np.diag(turn) < 0, -1, 1)[:, None]
        w = turn @ w
        step = np.abs(turn - np.eye(len(w))).max()
        # Steps that shrink by a ratio r leave step r / (1 - r) still to go.
        if step < tol or (step < 10 * tol and step * step < tol * (previous - step)):
            return w, iteration, True
        previous = step
    return w, max_iter, False


def descend(
    slope_at: Callable[[np.ndarray], Slope],
    w: np.ndarray,
    max_iter: int,
    tol: float,
    move: Callable[[np.ndarray, np.ndarray], np.ndarray] = cayley,
) -> tuple[np.ndarray, int, bool]:
    """Descend until Newton's step is under `tol`. Returns w, slopes evaluated, and success.

    Steps are judged by the slopes at their two ends. That spares evaluating the loss, whose
    last changes single precision could not show.
    """
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=MEMORY)
    slope, iterations, stride = slope_at(w), 1, 1.0
    while np.abs(slope.newton(slope.gradient)).max() >= tol:
        if iterations >= max_iter or not np.isfinite(slope.gradient).all():
            return w, iterations, False
        step = -stride * _lbfgs_direction(slope, history)
        step *= min(1.0, MAX_STEP / np.linalg.norm(step, axis=1).max())
        for _ in range(MAX_CUTS):
            moved = move(w, step)
            ahead, iterations = slope_at(moved), iterations + 1
            before, after = np.vdot(slope.gradient, step), np.vdot(ahead.gradient, step)
            if after < -0.8 * before or iterations >= max_iter:
                if after > before:
                    history.append((step, ahead.gradient - slope.gradient, after - before))
                # Still as steep, as when leaving a saddle: the model's steps are too timid.
                stride = min(3 * stride, 1e3) if after < 0.9 * before else 1.0
                break
            step = step * max(0.1, before / (before - after))
        else:
            history.clear()
        w, slope = moved, ahead
    return w, iterations, bool(np.isfinite(slope.gradient).all())


def _lbfgs_direction(
    slope: Slope, history: deque[tuple[np.ndarray, np.ndarray, float]]
) -> np.ndarray:
    direction, weights = slope.gradient.copy(), []
    for step, change, product in reversed(history):
        weights.append(np.vdot(step, direction) / product)
        direction -= weights[-1] * change
    direction = slope.newton(direction)
    for (step, change, product), weight in zip(history, reversed(weights), strict=True):
        direction += (weight - np.vdot(change, direction) / product) * step
    return direction
