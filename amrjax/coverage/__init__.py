"""WISCA: counts, the NumPyro program, and its summaries."""

from amrjax.coverage.distributions import FastBeta, FastGamma
from amrjax.coverage.estimation import wisca
from amrjax.coverage.model import wisca_model
from amrjax.coverage.result import Coverage

__all__ = ["Coverage", "FastBeta", "FastGamma", "wisca", "wisca_model"]
