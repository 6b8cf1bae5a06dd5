"""WISCA: counts, the NumPyro program and its summaries; comparison, pooling and the classical antibiogram."""

from amrjax.coverage.classical import Antibiogram, antibiogram
from amrjax.coverage.estimation import wisca, wisca_from_counts
from amrjax.coverage.model import wisca_model
from amrjax.coverage.result import Coverage
from amrjax.coverage.simulate.beta import FastBeta, FastGamma

__all__ = [
    "Antibiogram",
    "Coverage",
    "FastBeta",
    "FastGamma",
    "antibiogram",
    "wisca",
    "wisca_from_counts",
    "wisca_model",
]
