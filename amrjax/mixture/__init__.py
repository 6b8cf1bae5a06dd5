"""The MDR mixture: which drugs fail together, from their MICs."""

from amrjax.lazy import exports

_NAMES = {
    "fitting": ["fit_mdr", "model_arguments"],
    "screening": ["screen_mdr"],
    "simulation": ["simulate_mics"],
    "results.fit": ["Fit"],
    "results.screen": ["Screen"],
    "model.program": ["mdr_model"],
    "model.priors": ["Priors", "Ordered", "Separated"],
}
__all__, __getattr__ = exports(__name__, _NAMES)
