"""The MDR mixture: cells, the rectangle likelihood, the NumPyro program, NUTS and diagnostics."""

from amrjax.mixture.fitting import fit_mdr, model_arguments
from amrjax.mixture.model.distributions import Ordered, Separated
from amrjax.mixture.model.priors import Priors
from amrjax.mixture.model.program import mdr_model
from amrjax.mixture.result import Fit
from amrjax.mixture.screen import Screen
from amrjax.mixture.screening import screen_mdr
from amrjax.mixture.simulation import simulate_mics

__all__ = [
    "Fit",
    "Ordered",
    "Priors",
    "Screen",
    "Separated",
    "fit_mdr",
    "mdr_model",
    "model_arguments",
    "screen_mdr",
    "simulate_mics",
]
