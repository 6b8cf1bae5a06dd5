"""The MDR mixture: which drugs fail together, from their MICs."""

from amrjax.lazy import exports

_HOMES = {
    "fit_mdr": "fitting",
    "model_arguments": "fitting",
    "screen_mdr": "screening",
    "simulate_mics": "simulation",
    "Fit": "results.fit",
    "Screen": "results.screen",
    "mdr_model": "model.program",
    "Priors": "model.priors",
    "Ordered": "model.distributions",
    "Separated": "model.distributions",
}

__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
