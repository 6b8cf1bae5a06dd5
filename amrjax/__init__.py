"""Bayesian antimicrobial-resistance inference on JAX and NumPyro."""

from amrjax.errors import InputError, InputWarning
from amrjax.lazy import exports

_NAMES = {
    "isolates": ["read", "check", "interpret", "first_isolates", "top_organisms", "drop_contaminants"],
    "isolates.strata": ["add_periods"],
    "coverage": ["wisca", "wisca_from_counts", "antibiogram"],
    "mixture": ["fit_mdr", "screen_mdr", "simulate_mics"],
    "batch": ["run", "open_run"],
    "report": ["save_table"],
    "runtime.devices": ["keep_compiled_programs"],
    "datasets": ["example_isolates", "example_mics"],
    "reference": [],
}
_PACKAGES = [module for module in _NAMES if "." not in module]
_FUNCTIONS, __getattr__ = exports(__name__, _NAMES)
__all__ = ["InputError", "InputWarning"]
__all__ += _FUNCTIONS


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
