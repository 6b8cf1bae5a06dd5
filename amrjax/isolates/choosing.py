"""The steps between reading and counting, in the one order that every command takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from amrjax.errors import InputError, suggest
from amrjax.isolates.interpretation import interpret
from amrjax.isolates.selection import drop_contaminants, first_isolates, top_organisms
from amrjax.reference import find_organism, taxa


class Step(NamedTuple):
    """How many rows a step left out, and why."""

    step: str
    reason: str
    excluded: int
    left: int


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each step's options, as its function takes them, or None to skip it."""

    breakpoints: Mapping[str, Any] | None = None
    first_isolates: Mapping[str, Any] | None = None
    drop_contaminants: Mapping[str, Any] | None = None
    top_organisms: int | None = None
    organism: str | None = None

    def apply(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[Step]]:
        """Return the isolates that are kept, and what each step left out."""
        steps = []

        def record(step: str, reason: str, kept: pd.DataFrame) -> pd.DataFrame:
            steps.append(Step(step, reason, len(table) - len(kept), len(kept)))
            return kept

        if self.breakpoints is not None:
            table = interpret(table, **self.breakpoints)
        if self.first_isolates is not None:
            reason = "Repeat isolate of one organism from one patient"
            table = record("first_isolates", reason, first_isolates(table, **self.first_isolates))
        if self.drop_contaminants is not None:
            kept = drop_contaminants(table, **self.drop_contaminants)
            table = record("drop_contaminants", "Likely contaminant", kept)
        if self.top_organisms is not None:
            reason = f"Not among the {self.top_organisms} commonest organisms"
            table = record("top_organisms", reason, top_organisms(table, self.top_organisms))
        if self.organism is not None:
            table = record("organism", f"Not {self.organism}", _of_taxon(table, self.organism))
        return table, steps


def members(name: str, present: list[str]) -> list[str]:
    """Return the organisms among those ``present`` that belong to a species or wider taxon."""
    taxon = getattr(find_organism(name), "name", name)
    return [each for each in present if taxon in (each, *taxa(each))]


def _of_taxon(table: pd.DataFrame, name: str) -> pd.DataFrame:
    present = table["organism"].unique().tolist() if "organism" in table else []
    if not (kept := members(name, present)):
        raise InputError(f"The table has no isolates of {name!r}.{suggest(name, present)}")
    return table[table["organism"].isin(kept)]
