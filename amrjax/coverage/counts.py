"""Aggregated tables: a row for each stratum, organism and regimen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.evidence import Evidence
from amrjax.coverage.slab import Regimen
from amrjax.coverage.tally import Pathogens, find_pathogens
from amrjax.errors import InputError, suggest
from amrjax.isolates import read
from amrjax.isolates.cells import text_of
from amrjax.isolates.files import load
from amrjax.isolates.findings import warn
from amrjax.isolates.names import ambiguity, drug_advice, drug_code
from amrjax.isolates.sheets import Sheet
from amrjax.isolates.strata import Strata, group, label_columns
from amrjax.isolates.values import fold
from amrjax.reference import expected_resistance

_COLUMNS = ("organism", "regimen", "isolates", "tested", "susceptible")


@dataclass(frozen=True)
class Counted:
    """Evidence by stratum, from isolates or from counts."""

    strata: Strata
    pathogens: Pathogens
    regimens: dict[str, Regimen]
    evidence: Evidence


def expected_to_resist(pathogens: Pathogens, regimens: list[Regimen]) -> np.ndarray:
    """Return ``[pathogens, regimens]``: where resistance to every agent is expected."""
    by_name = [expected_resistance(pathogens.names, regimen).all(axis=1) for regimen in regimens]
    return np.stack(by_name, axis=1)[pathogens.organism]


def load_counts(source: Any) -> tuple[pd.DataFrame, Sheet]:
    """Return the table with its five columns under their own names, and what locates its rows."""
    sheet = load(source, lambda row: len(set(map(fold, row)).intersection(_COLUMNS)))
    frame = sheet.frame.rename(columns=lambda c: fold(str(c)) if fold(str(c)) in _COLUMNS else c)
    for name in _COLUMNS:
        if (found := list(frame.columns).count(name)) != 1:
            raise InputError(
                f"A table of counts needs one each of the columns {', '.join(_COLUMNS)}, but has {found} named "
                f"{name!r}.{'' if found else suggest(name, frame.columns)}"
            )
    filled = frame.notna().any(axis=1).to_numpy()
    sheet, frame = replace(sheet, frame=sheet.frame.iloc[filled, :0]), frame[filled].reset_index(drop=True)
    if frame.empty:
        raise InputError("The table of counts is empty.")
    return frame, sheet


def read_counts(
    frame: pd.DataFrame, sheet: Sheet, by: Any, calibrated: bool, reserved: Sequence[str] = ()
) -> tuple[Counted, dict[str, int]]:
    """Check and gather a table from `load_counts`. Also return by regimen what expected resistance overrode."""

    def refuse(bad: Any, fault: str) -> None:
        if bad.any():
            row = int(np.argmax(bad))
            cells = ", ".join(f"{name} {text_of(frame.at[row, name])!r}" for name in _COLUMNS)
            raise InputError(f"In the counts, {sheet.place(row)} ({cells}): {fault}")

    numbers = {}
    for name in _COLUMNS[2:]:
        # In text, 1.000 may be a thousand.
        values = (
            frame[name]
            if frame[name].dtype.kind in "iuf"
            else frame[name].map(text_of).str.extract(r"^(\d+)(?:\.0)?$")[0]
        )
        numbers[name] = values = pd.to_numeric(values).to_numpy(float, na_value=np.nan)
        refuse(
            ~((values >= 0) & (values <= 1e9) & (values == values.round())),
            f"{name} must be a whole number, in plain digits, up to 10^9.",
        )
    isolates, tested, susceptible = numbers.values()
    refuse(
        (susceptible > tested) | (tested > isolates), "susceptible cannot exceed tested, nor tested isolates."
    )
    typed = frame["regimen"].map(text_of)
    refuse(typed.str.contains(r"(?:^|\+)\s*(?:$|\+)"), "the regimen is blank, or has an empty part.")
    agents = {text: regimen_agents(text) for text in typed.unique()}
    regimen, kinds = pd.factorize(typed.map({text: frozenset(each) for text, each in agents.items()}))
    regimens = {text: agents[text] for text in typed[~pd.Series(regimen, typed.index).duplicated()]}

    if unknown := sorted({agent for each in regimens.values() for agent in each if not drug_code(agent)}):
        advice = "; ".join(f"{agent!r} {drug_advice(agent)}".strip() for agent in unknown)
        warn(f"Unknown drugs keep their names, and have no expected resistance: {advice}")

    labels = label_columns(frame, by, reserved)
    source = group(
        {"stratum": pd.Series(group(labels, len(frame)).codes), "organism": frame["organism"]}, len(frame)
    ).codes
    refuse(
        pd.Series(source * len(kinds) + regimen).duplicated(),
        "an earlier row has the same organism and regimen. Name every column that tells them apart in by=, or sum them.",
    )
    first = np.unique(source, return_index=True)[1][source]
    refuse(
        isolates != isolates[first],
        "isolates differs between this organism's regimens. It counts all its isolates, tested or not.",
    )

    # The reader resolves the organisms, and leaves out "no growth", just as it does for isolates.
    rows = np.flatnonzero(isolates > 0)
    if not len(rows):
        raise InputError("The table of counts has no isolates.")
    table = read(pd.DataFrame({"organism": frame["organism"].to_numpy()[rows], "AMC": "S"}, index=rows))
    rows = table.index.to_numpy()
    strata = group({name: column.iloc[rows] for name, column in labels.items()}, len(rows))
    pathogens, pathogen = find_pathogens(table, strata, isolates[rows] * (first[rows] == rows))
    sums = np.zeros((2, len(pathogens.n), len(kinds)), np.int64)
    for total, values in zip(sums, (tested, susceptible), strict=True):
        np.add.at(total, (pathogen, regimen[rows]), values[rows].astype(np.int64))
    resisted = expected_to_resist(pathogens, list(regimens.values()))
    overridden = sums[1] * (resisted & calibrated)
    counted = Counted(
        strata, pathogens, regimens, Evidence.of_counts(sums[0], sums[1] - overridden, resisted)
    )
    return counted, {text: n for text, n in zip(regimens, overridden.sum(axis=0).tolist(), strict=True) if n}


def regimen_agents(text: str) -> Regimen:
    """The codes of a regimen's agents. An unknown one keeps its name."""
    parts = [text] if drug_code(text) else [part.strip() for part in text.split("+")]
    for part in parts:
        if error := ambiguity(part):
            raise error
    return tuple(dict.fromkeys(drug_code(part) or part for part in parts))
