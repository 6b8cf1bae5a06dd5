"""Files and DataFrames to one canonical table, and the steps that prepare it for a model."""

from typing import TYPE_CHECKING

from amrjax.lazy import exports

if TYPE_CHECKING:
    from amrjax.isolates.drugs import category_codes, mic_intervals  # noqa: F401

# Loaded on first use, so that the command line can read `options` without pandas.
_HOMES = {
    "read": "io.reading",
    "check": "io.reading",
    "CheckReport": "io.findings",
    "interpret": "interpretation",
    "first_isolates": "selection",
    "drop_contaminants": "selection",
    "top_organisms": "selection",
    "category_drugs": "table",
    "mic_drugs": "table",
    "resolve_drug": "drugs",
    "category_codes": "drugs",
    "mic_intervals": "drugs",
    "resolve_regimen": "regimens",
    "CATEGORIES": "values",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
