"""The ICA methods beside scikit-learn and picard. Both sides get the same data and start."""

import sys
import warnings

import numpy as np
from harness import process, table, timed
from picard import picard
from picard.densities import Tanh
from sklearn.decomposition import FastICA, fastica
from threadpoolctl import threadpool_limits

from groupica import ICA, ica
from groupica.simulate.laws import LAWS, draw, mixed_problem

SIZES = [(5, 1024), (20, 8000), (50, 70_000), (100, 230_000)]


def mixture(size, count, laws="bde"):
    """Mixed super-Gaussian sources, which every method can separate, and their mixing matrix."""
    rng = np.random.default_rng(size)
    sources = np.column_stack([draw(law, count, rng) for law in rng.choice(list(laws), size)])
    mixing = ica.random_rotation(size, rng) * rng.uniform(1, 2, size)
    return sources @ mixing.T, mixing


def best_of(fit, x, repeats):
    """A peer at its best: single or double precision, one BLAS thread or two."""
    trials = []
    for dtype in (np.float32, np.float64):
        for threads in (1, 2):
            with threadpool_limits(threads), warnings.catch_warnings(action="error"):
                try:
                    trials.append(timed(lambda data=x.astype(dtype): fit(data), repeats))  # noqa: B008
                except Warning:  # it did not converge
                    continue
    return min(trials, key=lambda trial: trial[0])


def sklearn_fit(x):
    return FastICA(whiten_solver="eigh", random_state=0).fit(x).components_


def picard_fit(x):
    options = {
        "ortho": False,
        "extended": False,
        "tol": 1e-4,
        "check_fun": False,
        "random_state": 0,
    }
    whitening, w, _ = picard(x.T, Tanh({"alpha": 0.5}), **options)
    return w @ whitening


def single_fits():
    rows = []
    for method, peer, name in (
        ("fastica", sklearn_fit, "scikit-learn"),
        ("infomax", picard_fit, "picard"),
    ):
        for size, count in SIZES:
            (x, mixing), repeats = (
                mixture(size, count),
                20 if count < 10_000 else 1 + (peer is sklearn_fit),
            )
            data, model = x.astype(np.float32), ICA(method=method, n_init=1)
            ours = timed(lambda: model.fit(data).components_, repeats)  # noqa: B023
            theirs = best_of(peer, x, repeats)
            cells = [
                f"{1e3 * t:,.1f} ms, MD {ica.minimum_distance(w, np.linalg.inv(mixing)):.4f}"
                for t, w in (ours, theirs)
            ]
            rows.append(
                [f"{method} / {name}", size, f"{count:,}", *cells, f"{theirs[0] / ours[0]:.1f}x"]
            )
    return table(["One fit, with whitening", "Q", "V", "groupica", "Peer", "Speed"], rows)


def iterations():
    rng = np.random.default_rng(0)
    z, _ = mixed_problem(list(rng.choice(list(LAWS), 20)), 8000, rng)
    start, units = ica.random_rotation(20, rng), []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for x in (z, z.astype(np.float32)):
            units.append(timed(lambda x=x: fastica(x, whiten=False, tol=0, max_iter=100))[0] / 100)
        seconds, found = timed(lambda: ica.ProDenICA().solve(z, start), 5)
        costs = {"A ProDenICA iteration": seconds / found.iterations}
        costs["A whole JADE fit"] = timed(lambda: ica.JADE().solve(z, start), 5)[0]
    rows = [
        [k, f"{1e3 * t:.2f} ms", *(f"{t / unit:.1f}" for unit in units)] for k, t in costs.items()
    ]
    header = [
        "Q = 20, V = 8,000",
        "Time",
        "In scikit-learn FastICA iterations",
        "The same, float32",
    ]
    return table(header, rows)


def section_3_2(problems=60):
    found = []
    for seed in range(problems):
        rng = np.random.default_rng([2014, seed])
        z, truth = mixed_problem(list(rng.choice(list(LAWS), 20)), 1024, rng)
        models = ICA(), ICA(orthogonal=True, n_init=25, search=False), ICA(method="fastica")
        fits = [timed(lambda m=m, z=z: m.fit(z).components_, 1) for m in models]
        fits.append(timed(lambda z=z, w=truth: ica.ProDenICA().solve(z, w).unmixing, 1))
        found.append([(ica.minimum_distance(w, truth), seconds) for seconds, w in fits])
    names = [
        "`ICA()`",
        "The paper's: orthogonal, 25 starts",
        "FastICA",
        "ProDenICA started at the truth",
    ]
    rows = [
        [
            name,
            f"{md.mean():.3f} ± {md.std(ddof=1) / problems**0.5:.3f}",
            f"{t.mean():.2f} s",
            f"{t.max():.2f} s",
        ]
        for name, (md, t) in zip(names, np.transpose(found, (1, 2, 0)), strict=True)
    ]
    return table([f"Q = 20, V = 1,024, {problems} problems", "MD", "Mean time", "Longest"], rows)


def large():
    jobs = [
        ("prodenica", 100, 230_000, "bde"),
        ("prodenica", 100, 230_000, LAWS),
        ("jade", 70, 70_000, "bde"),
    ]
    rows = [
        [
            method,
            size,
            f"{count:,}",
            "all 18" if laws == LAWS else laws,
            process(__file__, method, size, count, laws),
        ]
        for method, size, count, laws in jobs
    ]
    return table(["Default fit to convergence", "Q", "V", "Laws", "Whole process"], rows)


if __name__ == "__main__" and sys.argv[1:]:
    method, size, count, laws = sys.argv[1:]
    sys.exit(not ICA(method=method).fit(mixture(int(size), int(count), laws)[0]).converged_)
elif __name__ == "__main__":
    print(single_fits(), iterations(), section_3_2(), large(), sep="\n")
