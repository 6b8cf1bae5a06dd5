"""Many analyses from one config: resumable, on this machine's devices or on a Dask cluster."""

from amrjax.lazy import exports

_NAMES = {
    "running": ["run"],
    "planning": ["Preview"],
    "stored": ["open_run", "Run", "IncompleteRun"],
    "folder": ["OutputError"],
}
__all__, __getattr__ = exports(__name__, _NAMES)
