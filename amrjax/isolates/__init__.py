"""Files and DataFrames to one canonical table, and the steps that prepare it for a model."""

from typing import TYPE_CHECKING

from amrjax.lazy import exports

if TYPE_CHECKING:
    from amrjax.isolates.drugs import *  # noqa: F403

# Loaded on first use, so that the command line can read `options` without pandas.
_HOMES = {
    **dict.fromkeys(
        ("category_codes", "category_drugs", "mic_drugs", "mic_intervals", "resolve_drug"), "drugs"
    ),
    **dict.fromkeys(("drop_contaminants", "first_isolates", "top_organisms"), "selection"),
    **dict.fromkeys(("CheckReport", "check"), "io.checking"),
    "CATEGORIES": "values",
    "interpret": "interpretation",
    "read": "io.reading",
    "resolve_regimen": "regimens",
}
__all__ = sorted(_HOMES)
__getattr__ = exports(__name__, _HOMES)
