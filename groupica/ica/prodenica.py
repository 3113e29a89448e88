"""ProDenICA (Hastie and Tibshirani 2003): each source's density is fitted along with w."""

from dataclasses import dataclass

import numpy as np

from groupica.errors import InputError
from groupica.ica import optimise
from groupica.ica.density import Binner, Densities, spline_grid
from groupica.ica.measures import GAUSSIAN_ENTROPY
from groupica.ica.optimise import Slope, polar, unit_rows
from groupica.ica.sample import Sample
from groupica.ica.solution import Solution

PLAIN_ITERATIONS = 25
# Among many sources, the first strides use smoother densities, which have fewer local optima.
# Among few, that would only hide the sources that are known by their several modes.
PLAIN_DF, MANY_SOURCES = 4, 14
CURVATURE_FLOOR = 0.02


@dataclass(frozen=True)
class ProDenICA:
    """Maximise sum_q mean log f_q(w_q z) + log|det w|, with unit-length rows.

    The objective is given relative to a Gaussian, so it is the sources' total negentropy plus
    log|det w|. `orthogonal=True` is the paper's estimator. Otherwise sources may correlate, as
    overlapping networks do. `df` is each spline's degrees of freedom, without the constant.
    """

    orthogonal: bool = False
    df: float = 6
    max_iter: int = 1000
    tol: float = 1e-4

    def __post_init__(self) -> None:
        if not 2 <= self.df <= 15:
            raise InputError(f"df must be between 2 and 15; got {self.df}.")

    def solve(self, z: np.ndarray, start: np.ndarray) -> Solution:
        model = _Model(Sample(z, self.tol), self.df)
        w, plain = polar(start), 0
        if self.orthogonal or np.allclose(w, start):
            budget = min(PLAIN_ITERATIONS, self.max_iter - 1)
            part = model.sample.thinned()
            smooth = model if part is model.sample else _Model(part, self.df)
            smooth.df = min(self.df, PLAIN_DF) if len(w) >= MANY_SOURCES else self.df
            w, plain, _ = optimise.fixed_point(smooth.update, w, budget, 0.02)
            model.df = self.df
        else:  # an earlier solution, to be refined
            w = unit_rows(start)
        w, more, converged = optimise.descend(
            model.rotation_slope if self.orthogonal else model.free_slope,
            w,
            self.max_iter - plain,
            self.tol,
            move=lambda w, step: unit_rows(optimise.cayley(w, step)),
        )
        return Solution(w, model.objective(w), plain + more, converged)

    def objective(self, z: np.ndarray, w: np.ndarray) -> float:
        model = _Model(Sample(z, self.tol), self.df)
        model.update(w)
        return model.objective(w)


class _Model:
    """The densities of one start, refitted at each w that it visits."""

    def __init__(self, sample: Sample, df: float) -> None:
        self.sample, self.df = sample, df
        # No unit-length row can take a sample further out than the sample's own length.
        self.grid = spline_grid(float(np.einsum("qv,qv->v", sample.z, sample.z).max()) ** 0.5)
        self.binner = Binner(self.grid, sample.z[: sample.block_rows].shape, sample.z.dtype)
        self.densities: dict[int, Densities] = {}

    def score(self, s: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        if rows.start not in self.densities:
            self.densities[rows.start] = Densities(self.grid, len(s), self.df)
        densities = self.densities[rows.start]
        densities.df = self.df
        densities.fit(self.binner.shares(s), 1e-3)
        on_grid, derivative = densities.score()
        return self.binner.interpolate(on_grid, out=s), derivative

    def moments(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cross, derivative = self.sample.moments(w, self.score)
        return cross @ w.T, derivative

    def update(self, w: np.ndarray) -> np.ndarray:
        moments, derivative = self.moments(w)
        return np.diag(derivative) - moments

    def rotation_slope(self, w: np.ndarray) -> Slope:
        moments, derivative = self.moments(w)
        return optimise.rotation_slope(moments, derivative - np.diag(moments), CURVATURE_FLOOR)

    def free_slope(self, w: np.ndarray) -> Slope:
        moments, derivative = self.moments(w)
        # The last term follows from rescaling each row to unit length after a step.
        gradient = moments - np.eye(len(w)) - (np.diag(moments) - 1)[:, None] * (w @ w.T)
        curvature = np.repeat(derivative[:, None], len(w), axis=1)
        return optimise.free_slope(gradient, curvature, CURVATURE_FLOOR)

    def objective(self, w: np.ndarray) -> float:
        """The objective at `w`, which must be the last matrix visited."""
        total = np.linalg.slogdet(w)[1]
        for densities in self.densities.values():
            densities.fit(densities.shares, 1e-8)
            total += np.sum(GAUSSIAN_ENTROPY - densities.entropy)
        return float(total)
