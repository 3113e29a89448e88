"""The 18 source laws, a to r, of the paper's section 3, each with mean 0 and variance 1."""

import numpy as np

from groupica.errors import check_choice
from groupica.ica import random_rotation, whiten

LAWS = "abcdefghijklmnopqr"

# Means and weights of unit-variance Gaussians.
MIXTURES = {
    "g": ([-2.5, 2.5], [0.5, 0.5]),
    "h": ([-1.2, 1.2], [0.5, 0.5]),
    "i": ([-1, 1], [0.5, 0.5]),
    "j": ([-2.5, 2.5], [0.75, 0.25]),
    "k": ([-1.7, 1.7], [0.75, 0.25]),
    "l": ([-1.2, 1.2], [0.75, 0.25]),
    "m": ([-6, -2, 2, 6], [0.15, 0.35, 0.35, 0.15]),
    "n": ([-4, -1, 1, 4], [0.15, 0.35, 0.35, 0.15]),
    "o": ([-3, -0.8, 0.8, 3], [0.2, 0.3, 0.3, 0.2]),
    "p": ([-6, -2, 1, 5], [0.2, 0.2, 0.45, 0.15]),
    "q": ([-4, -1, 1, 4], [0.1, 0.35, 0.4, 0.15]),
    "r": ([-3, -1, 0.8, 3.5], [0.1, 0.35, 0.4, 0.15]),
}
OTHERS = {
    "a": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "b": lambda rng, n: rng.laplace(size=n) / np.sqrt(2),
    "c": lambda rng, n: rng.uniform(-1, 1, n) * np.sqrt(3),
    "d": lambda rng, n: rng.standard_t(5, n) / np.sqrt(5 / 3),
    "e": lambda rng, n: rng.exponential(size=n) - 1,
    "f": lambda rng, n: (rng.laplace(size=n) + rng.choice([-3, 3], n)) / np.sqrt(11),
    "logistic": lambda rng, n: rng.logistic(size=n) * np.sqrt(3) / np.pi,
}


def draw(law: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count,) values from one of `LAWS`, or from 'logistic'."""
    check_choice("law", law, [*LAWS, "logistic"])
    if law in OTHERS:
        return OTHERS[law](rng, count)
    means, weights = map(np.array, MIXTURES[law])
    centred = means - weights @ means
    values = rng.choice(centred, count, p=weights) + rng.standard_normal(count)
    return values / np.sqrt(1 + weights @ centred**2)


def mixed_problem(
    laws: list[str], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Section 3.2: white data (count, Q) from one source a law, and the true unmixing matrix."""
    size = len(laws)
    sources = np.column_stack([draw(law, count, rng) for law in laws])
    mixing = random_rotation(size, rng) * rng.uniform(1, 2, size) @ random_rotation(size, rng)
    white = whiten(sources @ mixing.T, method="zca")
    return white.z, np.linalg.inv(white.matrix @ mixing)
