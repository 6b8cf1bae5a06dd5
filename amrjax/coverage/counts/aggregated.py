"""Aggregated tables: a row for each stratum, organism and regimen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.counts.aggregated_rules import assume, overrule
from amrjax.coverage.counts.counting import Counts, Source
from amrjax.coverage.counts.pathogens import find_pathogens
from amrjax.coverage.counts.rule_tables import Regimen, does_not_treat, expected_to_resist
from amrjax.coverage.counts.tallies import (
    Assumption,
    Reliance,
    complete_results,
    gathered,
    reliance_on,
)
from amrjax.errors import Finding, InputError, Name, suggest, warn
from amrjax.isolates.drugs import regimen_agents
from amrjax.isolates.io.files import load
from amrjax.isolates.io.files.sheets import Sheet
from amrjax.isolates.io.reading import read_organisms
from amrjax.isolates.names import drug_code, guess_drug
from amrjax.isolates.strata import Strata, group, label_columns, warn_of_lookalikes
from amrjax.isolates.values import fold, text_of

_COLUMNS = ("organism", "regimen", "isolates", "tested", "susceptible")


def load_counts(source: Any) -> Sheet:
    """Return the table with its five columns under their own names, and without blank rows."""
    sheet = load(source, lambda row: len(set(map(fold, row)).intersection(_COLUMNS)))
    frame = sheet.frame.rename(columns=lambda c: fold(str(c)) if fold(str(c)) in _COLUMNS else c)
    for name in _COLUMNS:
        if (n := list(frame.columns).count(name)) != 1:
            raise InputError(
                f"A table of counts needs one each of the columns {', '.join(_COLUMNS)}, but has {n} "
                f"named {name!r}.{'' if n else suggest(name, frame.columns)}"
            )
    filled = (frame.apply(_texts) != "").any(axis=1).to_numpy(bool)
    if not filled.any():
        raise InputError("The table of counts is empty.")
    warn(sheet.notes)
    return replace(sheet, frame=frame[filled])


def read_counts(sheet: Sheet, by: Any, calibrated: bool, reserved: Sequence[str] = ()) -> Counts:
    """Check and gather a table from `load_counts`."""
    frame = sheet.frame.reset_index(drop=True)
    isolates, tested, susceptible = _numbers(sheet)
    regimens, regimen = _regimens(sheet)
    labels = label_columns(frame, by, reserved)
    leads = _leading_rows(sheet, group(labels, len(frame)), regimen, isolates)

    table = read_organisms(frame["organism"][isolates > 0])
    rows = table.index.to_numpy()
    strata = group({name: column.iloc[rows] for name, column in labels.items()}, len(rows))
    warn_of_lookalikes(strata)
    pathogens, pathogen = find_pathogens(table, strata, (isolates * leads)[rows])
    cells, shape = (pathogen, regimen[rows]), (len(pathogens.n), len(regimens))

    def summed(values: np.ndarray) -> np.ndarray:
        total = np.zeros(shape, np.int64)
        np.add.at(total, cells, values[rows])
        return total

    # Names such as MRSA and MSSA add up. Two spellings that share no regimen may be the same isolates twice.
    doubtful = (summed(leads).sum(axis=1) > 1) & (summed(np.ones_like(tested)).max(axis=1) == 1)
    _refuse(
        sheet,
        np.isin(np.arange(len(frame)), rows[doubtful[pathogen]]),
        "other rows give this organism another name. Spell it one way, so that its isolates count once.",
    )
    # A source is an organism as it is spelled in a stratum, such as MRSA beside MSSA.
    spelling = _texts(frame["organism"]).to_numpy()[rows]
    reliance: list[list[Reliance]] = [[] for _ in regimens]
    if calibrated:
        numbers = tested[rows], susceptible[rows]
        reliance = overrule(list(regimens.values()), pathogens, pathogen, spelling, regimen[rows], *numbers)
        tested[rows], susceptible[rows] = numbers
    resistant, covered = (
        expected_to_resist(pathogens, list(regimens.values()), calibrated),
        summed(susceptible),
    )
    overridden = np.where(resistant & calibrated, covered, 0)
    outcomes = complete_results(summed(tested), covered - overridden, resistant)
    by_regimen = {text: n for text, n in zip(regimens, overridden.sum(axis=0).tolist(), strict=True) if n}
    outcomes.n_assumed[:] = (pathogens.n[:, None] - outcomes.n_tested) * resistant
    source, first = pd.factorize(pd.MultiIndex.from_arrays([pathogen, spelling]))[0], leads[rows]
    for index, agents in enumerate(regimens.values()) if calibrated else ():
        own = outcomes.take((slice(None), index))
        for drug in agents:
            futile = own.expected_resistant & does_not_treat(pathogens, drug)
            blank, reported = (pathogens.n - own.n_tested) * futile, covered[:, index] * futile
            reliance[index] += reliance_on(
                Assumption("note_ineffective", drug), reported + blank, reported + blank / 2
            )
        sums = [
            np.bincount(source, x[rows] * (regimen[rows] == index))[source[first]]
            for x in (tested, susceptible)
        ]
        reliance[index] += assume(
            own, pathogens, agents, pathogen[first], spelling[first], isolates[rows][first], *sums
        )
    reliance = list(map(gathered, reliance))
    return Counts(
        strata, pathogens, regimens, outcomes, Source(organisms=pathogens), reliance, {}, by_regimen
    )


def _texts(column: pd.Series) -> pd.Series:
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(text_of, values), ""], object)[codes], column.index)


def _refuse(sheet: Sheet, bad: np.ndarray | pd.Series, fault: str) -> None:
    """Name the first ``bad`` row, if there is one."""
    if bad.any():
        row = int(np.argmax(bad))
        cells = ", ".join(f"{name} {text_of(sheet.frame[name].iloc[row])!r}" for name in _COLUMNS)
        raise InputError(f"In the counts, {sheet.place(row)} ({cells}): {fault}")


def _numbers(sheet: Sheet) -> list[np.ndarray]:
    """Return each row's isolates, tested and susceptible."""
    numbers = []
    for name in _COLUMNS[2:]:
        column = sheet.frame[name]
        if column.dtype.kind not in "iuf":
            column = _texts(column).str.extract(r"^([0-9]+)(?:[.,]00?)?$")[0]  # 1.000 may be a thousand
        values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
        whole = (values >= 0) & (values <= 1e9) & (values == values.round())
        _refuse(sheet, ~whole, f"{name} must be a whole number, in plain digits, up to 10^9.")
        numbers.append(values.astype(np.int64))
    isolates, tested, susceptible = numbers
    excess = (susceptible > tested) | (tested > isolates)
    _refuse(sheet, excess, "susceptible cannot exceed tested, nor tested isolates.")
    return numbers


def _regimens(sheet: Sheet) -> tuple[dict[str, Regimen], np.ndarray]:
    """Return the distinct regimens, each under its first spelling, and each row's."""
    typed = _texts(sheet.frame["regimen"])
    gaps = typed.str.contains(r"(?:^|\+)\s*(?:$|\+)")
    _refuse(sheet, gaps, "the regimen is blank, or has an empty part.")
    agents = {text: regimen_agents(text) for text in typed.unique()}
    if unknown := sorted({agent for codes in agents.values() for agent in codes if not drug_code(agent)}):
        words = "Unknown drugs keep their names, and have no expected resistance: {drugs}"
        drugs = [Finding("{name} {advice}", name=name, advice=Name(guess_drug(name))) for name in unknown]
        warn([Finding(words, drugs=drugs)])
    regimen = pd.factorize(typed.map({text: frozenset(codes) for text, codes in agents.items()}))[0]
    spellings = typed.iloc[np.unique(regimen, return_index=True)[1]]
    return {text: agents[text] for text in spellings}, regimen


def _leading_rows(sheet: Sheet, strata: Strata, regimen: np.ndarray, isolates: np.ndarray) -> np.ndarray:
    """Mark the first row of each stratum and organism, whose isolates the others repeat."""
    organism = _texts(sheet.frame["organism"])
    totals = organism.str.fullmatch(r"(?i)(grand |sub)?totals?|all( organisms| isolates)?")
    _refuse(sheet, totals, "a total would count its isolates twice. Remove it.")
    source = group({"stratum": pd.Series(strata.codes), "organism": organism}, len(organism)).codes
    _refuse(
        sheet,
        pd.Series(source * (regimen.max() + 1) + regimen).duplicated(),
        "an earlier row has the same organism and regimen. Name every column that tells them apart in by=, "
        "or sum them.",
    )
    first = np.unique(source, return_index=True)[1][source]
    _refuse(
        sheet,
        isolates != isolates[first],
        "isolates differs between this organism's regimens. It counts all its isolates, tested or not.",
    )
    return first == np.arange(len(first))
