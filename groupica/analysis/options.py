"""The options of the commands that add to a result."""

from dataclasses import dataclass

from groupica.settings import option


@dataclass(frozen=True, kw_only=True)
class Sampling:
    seed: int = option(0, int, "Seed of everything random.", least=0, most=2**63)
    n_jobs: int | None = option(None, int, "Workers. [default: the cores available]", "--jobs")


@dataclass(frozen=True, kw_only=True)
class StabilityOptions(Sampling):
    starts: int = option(100, int, "Independent starts.", least=2, most=5000)
    splits: int = option(10, int, "Random halvings of the participants.", least=0, most=1000)
    orders: tuple[int, ...] = option((), list[int], "Numbers of components to compare.")
    scheduler: str | None = option(None, str, "Address of a Dask scheduler.")


@dataclass(frozen=True, kw_only=True)
class GroupTestOptions(Sampling):
    covariates: tuple[str, ...] = option((), list[str], "Columns to adjust for.")
    categorical: tuple[str, ...] = option((), list[str], "Columns whose numbers are codes.")
    numeric: tuple[str, ...] = option((), list[str], "Columns to read as quantities.")
    blocks: str | None = option(None, str, "Permute only within this column's levels.")
    components: tuple[str, ...] = option((), list[str], "Test only these, as IC01 IC04.")
    permutations: int = option(5000, int, "Number of permutations.", least=1, most=1_000_000)
    tfce: bool = option(False, bool, "Threshold-free cluster enhancement of the maps.")
    name: str | None = option(None, str, "Folder under OUT/tests. [default: the effect]")
