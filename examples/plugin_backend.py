"""An ICA method of your own. To make `--method skew` find it, add to your pyproject.toml:

[project.entry-points."groupica.backends"]
skew = "plugin_backend:SkewICA"
"""

from dataclasses import dataclass

import numpy as np

from groupica.ica import Solution


@dataclass(frozen=True)
class SkewICA:
    """Rotate the sources until they are as skewed as they can be."""

    max_iter: int = 200
    tol: float = 1e-8

    def solve(self, z, start):
        w, iterations, converged = start, 0, False
        while iterations < self.max_iter and not converged:
            left, _, right = np.linalg.svd(np.square(z @ w.T).T @ z.astype(float))
            converged = np.abs(np.vecdot(left @ right, w)).min() > 1 - self.tol
            w, iterations = left @ right, iterations + 1
        s = z @ w.T
        return Solution(w, np.abs(np.mean(s * s * s, axis=0)).sum(), iterations, converged)


if __name__ == "__main__":
    from groupica import ICA

    rng = np.random.default_rng(0)
    x = rng.exponential(size=(5000, 3)) @ rng.standard_normal((3, 3))
    print("Total skewness:", round(ICA(method=SkewICA()).fit(x).objective_, 2))
