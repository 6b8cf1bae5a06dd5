"""Bayesian antimicrobial-resistance inference on JAX and NumPyro."""

from importlib import import_module
from typing import Any

from amrjax.errors import InputError, InputWarning

# Loaded on first use, so that `amrjax --help` and `read` do not wait for JAX.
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
    "add_periods": "isolates.periods",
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


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"amrjax.{name}")
    if name in _HOMES:
        return getattr(import_module(f"amrjax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'amrjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
