"""One pass over the data: the averages that every gradient is made of."""

from collections.abc import Callable, Iterator

import numpy as np

BLOCK_VALUES = 200_000  # a block and its temporaries stay in the processor's cache

# Takes some sources (rows, V) and which rows they are. Returns a function of each value, and
# for each source the mean of that function's derivative.
Score = Callable[[np.ndarray, slice], tuple[np.ndarray, np.ndarray]]


class Sample:
    """White data laid out as (Q, V), in the least precision that can reach `tol`."""

    def __init__(self, z: np.ndarray, tol: float) -> None:
        self.z = np.ascontiguousarray(z.T, dtype=np.float32 if tol >= 1e-6 else np.float64)
        self._sources = np.empty_like(self.z)

    def blocks(self, w: np.ndarray) -> Iterator[tuple[np.ndarray, slice]]:
        """The sources of `w` a few rows at a time, in a buffer that callers may overwrite."""
        sources = np.matmul(w.astype(self.z.dtype), self.z, out=self._sources[: len(w)])
        size = max(1, BLOCK_VALUES // sources.shape[1])
        for first in range(0, len(w), size):
            rows = slice(first, first + size)
            yield sources[rows], rows

    def moments(self, w: np.ndarray, score: Score) -> tuple[np.ndarray, np.ndarray]:
        """E[g(s) z'] (rows, Q) and E[g'(s)] (rows,), for the score g."""
        derivative = np.empty(len(w))
        for block, rows in self.blocks(w):
            block[:], derivative[rows] = score(block, rows)
        cross = self._sources[: len(w)] @ self.z.T
        return cross.astype(np.float64) / self.z.shape[1], derivative

    def means(self, w: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """E[function(s)] for each source."""
        return np.concatenate([function(s).mean(axis=1, dtype=float) for s, _ in self.blocks(w)])
