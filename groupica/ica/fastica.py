"""FastICA (Hyvarinen 1999), ranked by the paper's equation 6."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from groupica.errors import check_choice
from groupica.ica.contrasts import CONTRASTS, Signs
from groupica.ica.optimise import Slope, descend, fixed_point, polar, rotation_slope
from groupica.ica.sample import Sample
from groupica.ica.solution import Solution

PLAIN_ITERATIONS = 20


@dataclass(frozen=True)
class FastICA:
    """Orthogonal ICA by a fixed contrast: 'logcosh', 'exp' or 'kurtosis'.

    Where the plain iteration is slow or cycles, L-BFGS finishes on the same fixed points.
    """

    contrast: str = "logcosh"
    deflation: bool = False
    max_iter: int = 2000
    tol: float = 1e-4

    def __post_init__(self) -> None:
        check_choice("contrast", self.contrast, CONTRASTS)

    def solve(self, z: np.ndarray, start: np.ndarray) -> Solution:
        sample = Sample(z, self.tol)
        iterate = self._one_by_one if self.deflation else self._symmetric
        w, iterations, converged = iterate(sample, polar(start))
        return Solution(w, self._objective(sample, w), iterations, converged)

    def objective(self, z: np.ndarray, w: np.ndarray) -> float:
        """Equation 6: the sum over sources of (mean G(s) - E G(Gaussian))^2."""
        return self._objective(Sample(z, self.tol), w)

    def _objective(self, sample: Sample, w: np.ndarray) -> float:
        contrast = CONTRASTS[self.contrast]
        return float(np.sum((sample.means(w, contrast.value) - contrast.gaussian_mean) ** 2))

    def _update(self, sample: Sample, w: np.ndarray) -> np.ndarray:
        """The fixed-point rule for each row: E[g(s) z] - E[g'(s)] w."""
        cross, derivative = sample.moments(w, CONTRASTS[self.contrast].score)
        return cross - derivative[:, None] * w

    def _symmetric(self, sample: Sample, w: np.ndarray) -> tuple[np.ndarray, int, bool]:
        signs = Signs(len(w))

        def update(sample: Sample, w: np.ndarray) -> np.ndarray:
            return self._update(sample, w) @ w.T

        def slope_at(w: np.ndarray) -> Slope:
            moments = update(sample, w)
            stability = -np.diag(moments)
            return rotation_slope(signs.update(stability)[:, None] * moments, abs(stability), 0.01)

        budget = min(PLAIN_ITERATIONS, self.max_iter)
        if (part := sample.thinned()) is not sample:
            w = fixed_point(partial(update, part), w, budget, 0.03)[0]
        w, plain, converged = fixed_point(partial(update, sample), w, budget, self.tol)
        if converged or plain == self.max_iter:
            return w, plain, converged
        w, more, converged = descend(slope_at, w, self.max_iter - plain, self.tol)
        return w, plain + more, converged

    def _one_by_one(self, sample: Sample, w: np.ndarray) -> tuple[np.ndarray, int, bool]:
        most, converged = 1, True
        for row in range(len(w) - 1):
            w[row:], iterations, found = self._next_source(sample, w[row:])
            most, converged = max(most, iterations), converged and found
        return w, most, converged

    def _next_source(self, sample: Sample, basis: np.ndarray) -> tuple[np.ndarray, int, bool]:
        """Turn `basis` (rows, Q) within its span until its first row is a fixed point."""
        sign = Signs(1)

        def slope_at(basis: np.ndarray) -> Slope:
            moments = np.zeros((len(basis), len(basis)))
            moments[:1] = self._update(sample, basis[:1]) @ basis.T
            stability = -moments[0, :1]
            curvature = np.full(len(basis), abs(stability[0]) / 2)
            return rotation_slope(sign.update(stability) * moments, curvature, 0.005)

        return descend(slope_at, basis, self.max_iter, self.tol)
