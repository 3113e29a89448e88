"""ICA of plain arrays. Nothing here knows of brains.

Throughout, `z` is (V samples, Q components), centred and white, and the rows of an unmixing
matrix `w` give the sources: `s = z @ w.T`.
"""

from groupica.ica.backends import make_backend
from groupica.ica.density import Densities, fit_densities
from groupica.ica.distances import amari, matched_frobenius, minimum_distance
from groupica.ica.fastica import FastICA
from groupica.ica.fit import Fit, unmix
from groupica.ica.infomax import Infomax
from groupica.ica.jade import JADE
from groupica.ica.matching import canonical_form, correlate, match
from groupica.ica.measures import entropy, kurtosis, mutual_information, negentropy, skewness
from groupica.ica.prodenica import ProDenICA
from groupica.ica.solution import Backend, Solution
from groupica.ica.starts import givens, latin_hypercube_starts, random_rotation
from groupica.ica.whitening import whiten

__all__ = [
    "JADE",
    "Backend",
    "Densities",
    "FastICA",
    "Fit",
    "Infomax",
    "ProDenICA",
    "Solution",
    "amari",
    "canonical_form",
    "correlate",
    "entropy",
    "fit_densities",
    "givens",
    "kurtosis",
    "latin_hypercube_starts",
    "make_backend",
    "match",
    "matched_frobenius",
    "minimum_distance",
    "mutual_information",
    "negentropy",
    "random_rotation",
    "skewness",
    "unmix",
    "whiten",
]
