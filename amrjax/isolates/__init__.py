"""Files and DataFrames to one canonical table, and the steps that prepare it for a model."""

from amrjax.isolates.drugs import (
    category_codes,
    category_drugs,
    mic_drugs,
    mic_intervals,
    resolve_drug,
    resolve_regimen,
)
from amrjax.isolates.interpretation import interpret
from amrjax.isolates.io.checking import CheckReport, check
from amrjax.isolates.io.reading import read
from amrjax.isolates.selection import drop_contaminants, first_isolates, top_organisms
from amrjax.isolates.values import CATEGORIES

__all__ = [
    "CATEGORIES",
    "CheckReport",
    "category_codes",
    "category_drugs",
    "check",
    "drop_contaminants",
    "first_isolates",
    "interpret",
    "mic_drugs",
    "mic_intervals",
    "read",
    "resolve_drug",
    "resolve_regimen",
    "top_organisms",
]
