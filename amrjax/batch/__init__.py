"""Many analyses from one config: resumable, on this machine's devices or on a Dask cluster."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that opening a stored run does not wait for JAX.
_HOMES = {
    "run": "running",
    "Preview": "planning",
    "open_run": "stored",
    "Run": "stored",
    "IncompleteRun": "stored",
    "OutputError": "folder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"amrjax.batch.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'amrjax.batch' has no attribute {name!r}")
