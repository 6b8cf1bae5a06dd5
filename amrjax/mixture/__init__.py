"""The MDR mixture: cells, the rectangle likelihood, the NumPyro program, NUTS and diagnostics."""

from amrjax.mixture.distributions import Ordered, Separated
from amrjax.mixture.fitting import fit_mdr, model_arguments
from amrjax.mixture.model import mdr_model
from amrjax.mixture.priors import Priors
from amrjax.mixture.result import Fit
from amrjax.mixture.simulation import simulate_mics

__all__ = [
    "Fit",
    "Ordered",
    "Priors",
    "Separated",
    "fit_mdr",
    "mdr_model",
    "model_arguments",
    "simulate_mics",
]
