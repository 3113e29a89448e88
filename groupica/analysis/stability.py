"""Does each component survive another start (section 4.2), and another half of the sample?"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from groupica import layout
from groupica.analysis.options import StabilityOptions
from groupica.cache import Cache
from groupica.errors import InputError
from groupica.ica import Backend, Solution, correlate, match, minimum_distance, unmix
from groupica.ica.distances import distance_from_permutation
from groupica.ica.matching import match_correlations
from groupica.pipeline import Member, pcs_per_run, reduce_members, run_weights
from groupica.result import Findings, Result
from groupica.settings import MAX_COMPONENTS
from groupica.workers import Workers

SAME_OPTIMUM = 0.01  # the paper's delta
CONFIDENCE = 0.95
LEAST_PARTICIPANTS = 4
REPRODUCED = 0.5  # the r between halves that parts networks from smooth noise
PLATEAU = 0.85
STARTS_PER_HALF = 3
SPLITS_PER_ORDER = 4


def assess(
    result: Result, backend: Backend, options: StabilityOptions, workers: Workers
) -> Findings:
    """Starts, split halves and orders. No component is ever dropped."""
    found = Findings({}, {"sentences": [], "columns": {}})
    z, people = result.whitened, len(set(result.participants))
    obstacle = _obstacle_to_halving(result, people)
    if options.orders and obstacle:
        raise InputError(f"--orders compares halves of the sample, but {obstacle}")
    most = min(MAX_COMPONENTS, len(z) // 3, len(result.names) * (people // 2))
    if wrong := [order for order in options.orders if not 1 <= order <= most]:
        raise InputError(
            f"--orders must be between 1 and {most} for this result; got {wrong[0]}. For higher "
            "orders, run again with more --components."
        )
    if getattr(backend, "needs_start", True):
        starts = unmix(z, backend, options.starts, False, options.seed, workers).starts
        _add_starts(found, result, starts, workers)
    else:
        found.summary["sentences"].append("This method needs no start, so none were compared.")
    if obstacle:
        found.summary["sentences"].append(f"Split halves were skipped: {obstacle}")
    elif options.splits:
        _add_halves(found, result, backend, options, workers)
    if options.orders:
        _add_orders(found, result, backend, options, workers)
    return found


def classical_mds(distances: np.ndarray) -> np.ndarray:
    """(N, 2) points whose distances best follow `distances` (N, N) (Torgerson 1952)."""
    squares = distances**2
    products = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean() - squares
    values, vectors = np.linalg.eigh(products / 2)
    return vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))


def chance_of_best(total: int, reached: int) -> np.ndarray:
    """For j = 1 .. total starts, the hypergeometric chance that one of them reaches the best."""
    return 1 - hypergeom.pmf(0, total, reached, np.arange(1, total + 1))


def _add_starts(found: Findings, result: Result, starts: list[Solution], workers: Workers) -> None:
    own, objective = result.unmixing, np.array([start.objective for start in starts])
    converged = np.array([start.converged for start in starts])
    if converged.sum() < 2:
        raise InputError(
            f"Only {converged.sum()} of {len(starts)} starts converged. Raise --starts."
        )
    w = np.array([start.unmixing for start in starts])
    rows = workers.map(partial(_distances, w), np.array_split(np.arange(len(w)), 16), "Comparing")
    distances = np.concatenate(list(rows))
    distances += distances.T
    ranking = np.lexsort((-objective, ~converged))
    leader = ranking[0]
    best = w[leader] if objective[leader] > result.record["ica"]["objective"] else own
    to_best = np.array([minimum_distance(matrix, best) for matrix in w])
    basin = np.zeros(len(w), dtype=int)
    for start in ranking[: converged.sum()]:  # each basin gathers round its best start
        if not basin[start]:
            basin[(distances[start] < SAME_OPTIMUM) & (basin == 0) & converged] = basin.max() + 1
    pairs = [match_correlations(own @ matrix.T) for matrix in w]
    r = np.array([pair.correlation for pair in pairs])
    matched = np.array([m[p.order] * p.signs[:, None] for m, p in zip(w, pairs, strict=True)])
    x, y = classical_mds(distances).T
    table = pd.DataFrame(
        {"start": np.arange(1, len(w) + 1), "objective": objective, "converged": converged}
        | {
            "iterations": [start.iterations for start in starts],
            "basin": basin,
            "md_to_best": to_best,
        }
        | {"md_to_result": [minimum_distance(matrix, own) for matrix in w]}
        | {"min_correlation": r.min(axis=1), "mds_x": x, "mds_y": y}
    )
    basins = table[converged].groupby("basin", as_index=False)
    basins = basins.agg(
        starts=("start", "size"), objective=("objective", "max"), md_to_best=("md_to_best", "mean")
    )
    reached = int(np.sum((to_best < SAME_OPTIMUM) & converged))
    chance = chance_of_best(len(w), reached)
    found.tables.update(
        starts=table,
        basins=basins.assign(share=basins["starts"] / len(w)),
        chance=pd.DataFrame({"starts": table["start"], "chance": chance}),
        component_starts=_component_table(result.names, matched * np.sqrt(len(result.whitened)), r),
    )
    found.arrays["pairwise_md"] = distances.astype(np.float32)
    found.summary["columns"]["start_stability"] = r[converged].mean(axis=0)
    needed = int(np.argmax(chance >= CONFIDENCE)) + 1 if reached else None
    found.summary |= {"starts": len(w), "starts_needed": needed}
    found.summary["sentences"].append(
        f"This data needs {needed} independent start{'s' * (needed != 1)} for a {CONFIDENCE:.0%} "
        f"chance of the best optimum, which {reached} of {len(w)} reached."
        if reached
        else f"This data needs more than {len(w)} independent starts: none reached the optimum "
        "that the result holds."
    )
    if (gap := minimum_distance(best, own)) >= SAME_OPTIMUM:
        found.summary["notes"] = [
            f"A start found a better optimum than the result's, at an MD of {gap:.2f} from it "
            f"(least matched r {r[leader].min():.2f}). Run again with "
            f"--starts {max(needed or 0, len(w))}."
        ]


def _distances(w: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows of the strict lower triangle of the starts' pairwise MD."""
    part = np.zeros((len(rows), len(w)))
    for k, row in enumerate(rows):
        part[k, :row] = distance_from_permutation(w[:row] @ np.linalg.inv(w[row]))
    return part


def _component_table(names: list[str], matched: np.ndarray, r: np.ndarray) -> pd.DataFrame:
    """The data is white, so the MDS of a matched source is the PCA of its unmixing rows."""
    frames = []
    for q, name in enumerate(names):
        left, singular, _ = np.linalg.svd(matched[:, q] - matched[:, q].mean(axis=0), False)
        x, y = np.pad(left * singular, [(0, 0), (0, 1)])[:, :2].T
        columns = {"component": name, "start": np.arange(1, len(r) + 1), "correlation": r[:, q]}
        frames.append(pd.DataFrame(columns | {"mds_x": x, "mds_y": y}))
    return pd.concat(frames, ignore_index=True)


def _obstacle_to_halving(result: Result, people: int) -> str:
    if people < LEAST_PARTICIPANTS:
        return f"that takes at least {LEAST_PARTICIPANTS} participants, and there are {people}."
    cache = result.folder / layout.CACHE
    if not all((cache / key).is_file() for key, _ in result.record["ica"]["reductions"]):
        return f"the runs' reductions are gone from {cache}. The same `groupica run` restores them."
    return ""


def _halves(result: Result, count: int, seed: int) -> list[tuple[list[Member], ...]]:
    """Random halvings that keep each participant's runs together, whatever the list's order."""
    reductions, people = result.record["ica"]["reductions"], result.participants
    runs = sorted(
        zip(reductions, run_weights(people), people, strict=True), key=lambda run: run[0][1]
    )
    everyone, rng = list(dict.fromkeys(person for *_, person in runs)), np.random.default_rng(seed)
    splits = []
    for _ in range(count):
        first = set(rng.permutation(everyone)[: len(everyone) // 2])
        splits.append(
            tuple(
                [
                    Member(key, weight)
                    for (key, _), weight, person in runs
                    if (person in first) == side
                ]
                for side in (True, False)
            )
        )
    return splits


def _fit_halves(
    cache: Cache, backend: Backend, paper: bool, task: tuple[int, Any]
) -> list[np.ndarray]:
    """Both halves' sources (V, order), each from its own group SVD and its own starts."""
    order, halves = task
    sources = []
    for members in halves:
        keep = pcs_per_run(order, len(members), paper)
        z = reduce_members(members, cache, order, keep, Workers()).z
        sources.append(z @ unmix(z, backend, STARTS_PER_HALF, False).best.unmixing.T)
    return sources


def _fitter(result: Result, backend: Backend) -> Any:
    return partial(_fit_halves, Cache(result.folder / layout.CACHE), backend, result.settings.paper)


def _add_halves(
    found: Findings, result: Result, backend: Backend, options: StabilityOptions, workers: Workers
) -> None:
    names, scores = result.names, []
    tasks = [(len(names), halves) for halves in _halves(result, options.splits, options.seed)]
    for halves in workers.map(_fitter(result, backend), tasks, "Split halves"):
        pairs = [match(result.sources.T, half) for half in halves]
        first, second = (h[:, p.order] * p.signs for h, p in zip(halves, pairs, strict=True))
        # Half against half: against the full result, shared subjects would flatter noise.
        scores.append(np.diag(correlate(first, second)))
    mean = np.mean(scores, axis=0)
    found.tables["split_half"] = pd.DataFrame(
        {"split": np.repeat(np.arange(1, len(scores) + 1), len(names))}
        | {"component": names * len(scores), "correlation": np.ravel(scores)}
    )
    found.summary["columns"]["split_half"] = mean
    found.summary["splits"] = len(scores)
    found.summary["sentences"].append(
        f"{np.sum(mean >= REPRODUCED)} of {len(names)} components reappear in both halves of the "
        f"participants (mean r of at least {REPRODUCED} over {len(scores)} splits)."
    )


def _add_orders(
    found: Findings, result: Result, backend: Backend, options: StabilityOptions, workers: Workers
) -> None:
    splits = _halves(result, max(1, min(options.splits, SPLITS_PER_ORDER)), options.seed)
    tasks = [(order, halves) for order in sorted(set(options.orders)) for halves in splits]
    rows = []
    for first, second in workers.map(_fitter(result, backend), tasks, "Orders"):
        r = match(first, second).correlation
        rows.append((len(r), r.mean(), np.sum(r >= REPRODUCED)))
    table = pd.DataFrame(rows, columns=["order", "mean_correlation", "reproduced"])
    found.tables["orders"] = table = table.groupby("order", as_index=False).mean()
    if max(options.orders) > len(result.names):
        found.summary["sentences"].append(
            f"Orders above {len(result.names)} used only the {result.record['ica']['pcs_per_run']} "
            "PCs that were saved of each run."
        )
    # Past the true number, further components are noise and the count stops growing.
    most = table["reproduced"].max()
    order = int(table.loc[table["reproduced"] >= PLATEAU * most, "order"].min())
    found.summary["suggested_order"] = order if most >= 1 else None
    found.summary["sentences"].append(
        f"At most about {most:.0f} components reappear in both halves; {order} is the least order "
        "tried that comes near that."
        if most >= 1
        else "At none of the orders tried does a component reappear in both halves."
    )
