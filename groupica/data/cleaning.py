"""Cleaning in time as one projection, so that no step undoes another."""

from dataclasses import dataclass

import numpy as np

from groupica.data.confounds import Confounds
from groupica.settings import Settings


@dataclass(frozen=True, eq=False)
class Cleaning:
    """Which volumes stay, and what is regressed out of them besides the mean."""

    kept: np.ndarray  # (T kept,) volume numbers
    confounds: np.ndarray  # (T kept, K)
    cosines: np.ndarray  # the orders of the DCT-II basis outside the pass band
    span: tuple[int, int]  # the volumes that the cosines run over

    @classmethod
    def plan(cls, confounds: Confounds, tr: float | None, settings: Settings) -> "Cleaning":
        count = len(confounds.unsteady)
        steady = ~confounds.unsteady & (np.arange(count) >= (settings.dummy_volumes or 0))
        first = int(steady.argmax())
        orders = np.arange(1, count - first)
        removed = np.zeros(len(orders), dtype=bool)
        if tr:
            hertz = orders / (2 * (count - first) * tr)
            removed = (hertz <= (settings.high_pass or 0)) | (hertz > (settings.low_pass or np.inf))
        kept = np.flatnonzero(steady & ~confounds.scrubbed)
        return cls(kept, confounds.regressors[kept], orders[removed], (first, count))

    def basis(self) -> np.ndarray:
        """(T kept, R) orthonormal columns that span all that is removed."""
        first, end = self.span
        phase = np.pi * (self.kept - first + 0.5) / (end - first)
        design = np.hstack([self.confounds, np.cos(np.outer(phase, self.cosines))])
        size = np.linalg.norm(design, axis=0)
        design -= design.mean(axis=0)
        varying = np.linalg.norm(design, axis=0) > 1e-10 * size
        design = np.column_stack([np.ones(len(design)), design[:, varying]])
        left, singular, _ = np.linalg.svd(design / np.linalg.norm(design, axis=0), False)
        return left[:, singular > 1e-7 * singular[0]]

    @property
    def rank(self) -> int:
        """The dimensions left in time."""
        return len(self.kept) - self.basis().shape[1] if len(self.kept) else 0

    def amplitude_scale(self, rank: int) -> float:
        """Makes up for the variance that regressors take by chance, more in a short run."""
        steps = self.span[1] - self.span[0] - 1
        return float(np.sqrt((1 - len(self.cosines) / steps) * (len(self.kept) - 1) / rank))

    def apply(self, data: np.ndarray) -> np.ndarray:
        """Clean `data` (T kept, V) in place, and return the mean (V,) that it had."""
        mean = data.mean(axis=0)
        data -= mean  # first, so that single precision is spent on the fluctuations
        basis = self.basis().astype(data.dtype)
        if basis.shape[1] > 1:
            for first in range(0, data.shape[1], 2048):
                block = data[:, first : first + 2048]
                block -= basis @ (basis.T @ block)
        return mean
