"""The contract between groupica and an ICA method."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Solution:
    """Where one start ended. `unmixing` is (Q, Q); a larger `objective` is better."""

    unmixing: np.ndarray
    objective: float
    iterations: int
    converged: bool


class Backend(Protocol):
    """An ICA method. Set `needs_start = False` on one that should be called only once."""

    def solve(self, z: np.ndarray, start: np.ndarray) -> Solution:
        """Unmix white data `z` (V, Q) from `start` (Q, Q), changing neither, nor `self`."""
        ...
