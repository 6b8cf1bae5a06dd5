"""Bayesian antimicrobial-resistance inference on JAX and NumPyro."""

from amrjax.errors import InputError, InputWarning
from amrjax.lazy import exports

_HOMES = {
    "read": "isolates",
    "interpret": "isolates",
    "first_isolates": "isolates",
    "top_organisms": "isolates",
    "drop_contaminants": "isolates",
    "check": "isolates",
    "wisca": "coverage",
    "wisca_from_counts": "coverage",
    "antibiogram": "coverage",
    "save_table": "report",
    "fit_mdr": "mixture",
    "screen_mdr": "mixture",
    "add_periods": "isolates.strata",
    "simulate_mics": "mixture",
    "run": "batch",
    "open_run": "batch",
    "keep_compiled_programs": "runtime.devices",
    "example_isolates": "datasets",
    "example_mics": "datasets",
}
_PACKAGES = ("batch", "coverage", "datasets", "isolates", "mixture", "reference", "report")

__all__ = ["InputError", "InputWarning"]
__all__ += _HOMES
__getattr__ = exports(__name__, _HOMES | dict.fromkeys(_PACKAGES, ""))


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
