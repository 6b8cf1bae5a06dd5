"""Many analyses from one config: resumable, on this machine's devices or on a Dask cluster."""

from amrjax.lazy import exports

_HOMES = {
    "run": "running",
    "Preview": "planning",
    "open_run": "stored",
    "Run": "stored",
    "IncompleteRun": "stored",
    "OutputError": "folder",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
