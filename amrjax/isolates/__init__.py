"""Files and DataFrames to one canonical table, and the steps that prepare it for a model."""

from amrjax.isolates.drugs import (
    category_codes,
    category_drugs,
    mic_drugs,
    mic_intervals,
    resolve_drug,
    resolve_regimen,
)
from amrjax.isolates.reading import read
from amrjax.isolates.values import CATEGORIES

__all__ = [
    "CATEGORIES",
    "category_codes",
    "category_drugs",
    "mic_drugs",
    "mic_intervals",
    "read",
    "resolve_drug",
    "resolve_regimen",
]
