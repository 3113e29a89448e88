"""Looking for the global optimum: many starts, then restarts of the doubtful components."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from groupica.errors import InputError
from groupica.ica.density import fit_densities
from groupica.ica.matching import canonical_form, match_correlations
from groupica.ica.optimise import unit_rows
from groupica.ica.solution import Backend, Solution
from groupica.ica.starts import latin_hypercube_starts, random_rotation
from groupica.workers import Workers, open_workers

DEFAULT_STARTS = 8
SEARCH_WIDTH = 4  # restarts tried side by side; fixed, so that results ignore the worker count
SAME_COMPONENT = 0.99  # |r| at which two estimates count as one


@dataclass(frozen=True)
class Fit:
    """The best solution, in canonical form, and where each independent start ended."""

    best: Solution
    starts: list[Solution]
    searched: bool

    def stability(self) -> np.ndarray:
        """(Q,) each source's mean |r| with its match in the other converged starts, or NaN."""
        others = sorted((s for s in self.starts if s.converged), key=_merit)[:-1]
        if not others:
            return np.full(len(self.best.unmixing), np.nan)
        return np.mean([_agreement(self.best, start) for start in others], axis=0)


def unmix(
    z: np.ndarray,
    backend: Backend,
    n_init: int | None = None,
    search: bool | None = None,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
) -> Fit:
    """Unmix white `z` (V, Q) from latin hypercube starts, and keep the best objective.

    A converged start beats any other. `search` is on unless a single start is asked for.
    """
    if workers is None:
        with open_workers(1) as alone:
            return unmix(z, backend, n_init, search, seed, alone)
    rng = np.random.default_rng(seed)
    if not getattr(backend, "needs_start", True):
        n_init, search = 1, False
    count = n_init or int(np.clip(4_000_000 // z.size, 2, DEFAULT_STARTS))
    rotations = list(latin_hypercube_starts(count, z.shape[1], rng))
    starts = list(workers.map(partial(_solve, backend, z), rotations, "Unmixing"))
    best = max(starts, key=_merit)
    doubtful = (count > 1 if search is None else search) and best.converged
    settled = _settled(best, starts) if doubtful else best.unmixing
    if searched := len(best.unmixing) - len(settled) > 1:
        best = _search(z, backend, best, settled, rng, workers)
    order, signs = canonical_form(_sources(z, best.unmixing))
    return Fit(replace(best, unmixing=best.unmixing[order] * signs[:, None]), starts, searched)


def _solve(backend: Backend, z: np.ndarray, start: np.ndarray) -> Solution:
    """Call a backend, which may be anyone's, and hold it to the contract."""
    found = backend.solve(z, start)
    w = np.asarray(found.unmixing, dtype=float)
    if w.shape != start.shape or not np.isfinite(w).all() or not np.isfinite(found.objective):
        raise InputError(f"{backend!r} must return a finite objective and {start.shape} matrix.")
    if np.linalg.matrix_rank(w) < len(w):
        raise InputError(f"{backend!r} returned a singular unmixing matrix.")
    return Solution(unit_rows(w), float(found.objective), found.iterations, bool(found.converged))


def _merit(solution: Solution) -> tuple[bool, float]:
    return solution.converged, solution.objective


def _sources(z: np.ndarray, w: np.ndarray) -> np.ndarray:
    return (w.astype(z.dtype) @ z.T).T


def _agreement(first: Solution, second: Solution) -> np.ndarray:
    return match_correlations(first.unmixing @ second.unmixing.T).correlation


def _settled(best: Solution, starts: list[Solution]) -> np.ndarray:
    """The rows of `best` on which all starts agree; every row, if half found the same optimum."""
    if len(starts) < 3:
        return best.unmixing[:0]
    agreement = np.array([_agreement(best, start) for start in starts]) > SAME_COMPONENT
    return best.unmixing[agreement.all(axis=0) | (agreement.all(axis=1).mean() >= 0.5)]


def _search(
    z: np.ndarray,
    backend: Backend,
    best: Solution,
    settled: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
) -> Solution:
    """Restart a few components at a time within their own span, and keep what improves.

    Local optima confuse a few nearly Gaussian sources and leave the rest alone, so this is far
    cheaper than starting afresh. The `settled` rows are not restarted.
    """
    # Few samples make for many local optima, and for cheap restarts.
    patience, failures = int(np.clip(25_600 // len(z), 3, 25)), 0
    for _ in range(3 * patience):
        open_rows = np.abs(best.unmixing @ settled.T).max(axis=1, initial=0) < SAME_COMPONENT
        ranked = np.argsort(-fit_densities(_sources(z, best.unmixing)).entropy)
        ranked = ranked[open_rows[ranked]]
        if len(ranked) < 2:
            break
        seeds = rng.spawn(SEARCH_WIDTH)
        tried = workers.map(partial(_restart, z, backend, best.unmixing, ranked), seeds)
        gain, candidate = max(tried, key=lambda trial: trial[0])
        failures += 1
        if gain > 0:
            polished = _solve(backend, z, candidate)
            if _merit(polished) > _merit(best) and _agreement(best, polished).min() < 0.999:
                best, failures = polished, 0
        if failures >= min(patience, 2 * len(ranked)):
            break
    return best


def _restart(
    z: np.ndarray, backend: Backend, w: np.ndarray, ranked: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The gain from restarting some of the first `ranked` rows of `w`, and the matrix reached."""
    count = min(len(ranked), int(rng.integers(4, 10)))
    rows = rng.choice(ranked[: count + rng.integers(0, 2)], count, replace=False)
    left, _, right = np.linalg.svd(w[rows], full_matrices=False)
    basis = left @ right
    part = _sources(z, basis)
    current = _solve(backend, part, w[rows] @ basis.T)
    fresh = _solve(backend, part, random_rotation(count, rng))
    candidate = w.copy()
    candidate[rows] = fresh.unmixing @ basis
    is_new = _agreement(current, fresh).min() < SAME_COMPONENT
    return (fresh.objective - current.objective) * is_new, candidate
