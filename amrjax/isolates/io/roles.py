"""The organism, patient and date columns, and the rows that are not isolates."""

from collections.abc import Hashable
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from amrjax.errors import Finding, InputError, counted
from amrjax.isolates.io.cells import Cells
from amrjax.isolates.io.dates import parse_dates
from amrjax.isolates.io.findings import MOST_DETAILED, Findings, Unknown
from amrjax.isolates.io.layouts import NAMED_ROLES, any_layout
from amrjax.isolates.io.plan import Plan
from amrjax.isolates.io.sheets import Columns, Sheet, as_text, rows_where
from amrjax.isolates.names import Aliases, organism_advice, organism_name
from amrjax.isolates.values import fold, is_blank
from amrjax.reference import UNKNOWN_ORGANISM, is_no_growth


def apply_roles(
    frame: Columns, plan: Plan, aliases: Aliases, sheet: Sheet, findings: Findings, dayfirst: bool | None
) -> tuple[Columns, Sheet]:
    """Give the three columns their canonical names and types, and keep the rows that are isolates."""
    # A column that has a role's name but not the role gives way.
    renamed: dict[Hashable, str] = {role: f"{role} (source)" for role in NAMED_ROLES}
    renamed |= {plan.roles[role]: role for role in NAMED_ROLES if role in plan.roles}
    columns = {renamed.get(name, name): column for name, column in frame.items()}
    headers = [plan.roles[role] for role in ("organism", "genus", "species") if role in plan.roles]
    if headers:
        cells = Cells.of(frame[headers[0]])
        cells = cells.join(Cells.of(frame[headers[1]]), _binomial) if len(headers) > 1 else cells
        names = _organisms(cells, " + ".join(map(str, headers)), aliases, sheet, findings)
        organism = _organism_column(None if sheet.is_text else columns.get("organism"), cells, names)
        columns = (
            columns | {"organism": organism} if "organism" in columns else {"organism": organism} | columns
        )
        keep = _isolates(frame, list(frame).index(headers[0]), cells, names, sheet, findings)
        if keep is not None:
            columns = {name: column[keep].reset_index(drop=True) for name, column in columns.items()}
            sheet = replace(sheet, frame=sheet.frame.iloc[keep, :0])
    if "date" in plan.roles:
        columns["date"] = _dates(columns["date"], dayfirst, sheet, findings)
    return columns, sheet


def organism_table(names: pd.Series, findings: Findings) -> pd.DataFrame:
    """Resolve a lone column of organisms. The rows that are isolates keep their index."""
    plan = Plan(any_layout(), roles={"organism": "organism"})
    sheet = Sheet(names.astype(object).fillna("").to_frame("organism"))  # a blank is no empty row
    columns, sheet = apply_roles(sheet.columns(), plan, Aliases(), sheet, findings, None)
    return pd.DataFrame(columns).set_axis(sheet.frame.index)


def _binomial(genus: str, species: str) -> str:
    if is_blank(species) or is_blank(genus):
        return genus if is_blank(species) else species
    whole = fold(species).replace(".", " ").split()[0] in (fold(genus), fold(genus)[0])
    return species if whole else f"{genus} {species}"


def _organisms(
    cells: Cells, header: str, aliases: Aliases, sheet: Sheet, findings: Findings
) -> list[str | None]:
    """The canonical name for each text, or None for no growth. An unknown name stays as it is."""
    names: list[str | None] = []
    spellings: dict[str, str] = {}
    unknown = []
    for at, spelled in enumerate(cells.texts):
        text = aliases.organisms.get(fold(spelled), spelled)
        if is_no_growth(text):
            names.append(None)
            continue
        name = UNKNOWN_ORGANISM if is_blank(text) else organism_name(text)
        if name is None and fold(aliases.organisms.get(fold(spelled), "")) != fold(spelled):
            unknown.append(at)
        names.append(name or spellings.setdefault(fold(text), normalize("NFC", " ".join(text.split()))))

    def count(at: int) -> int:
        return int(cells.counts[at])

    def unrecognised() -> list[Unknown]:
        used = sorted(filter(count, unknown), key=count, reverse=True)
        found = [Unknown("organism", header, cells.texts[at], count(at), "") for at in used]
        return [
            each._replace(first=sheet.place(cells.first_row(at)), advice=organism_advice(each.value))
            for at, each in zip(used[:MOST_DETAILED], found, strict=False)
        ] + found[MOST_DETAILED:]

    findings.unknown_names.append(unrecognised)
    findings.organisms = lambda: [
        (cells.texts[at], name or "no growth", count(at)) for at, name in enumerate(names) if count(at)
    ]
    return names


def _organism_column(column: pd.Series | None, cells: Cells, names: list[str | None]) -> pd.Series:
    blanks = cells.codes.min() < 0
    is_categorical = column is not None and isinstance(column.dtype, pd.CategoricalDtype)
    if is_categorical and not blanks and names[:-1] == column.dtype.categories.tolist():  # type: ignore[union-attr]
        return column
    used = {name for name in (names if blanks else names[:-1]) if name is not None}
    return pd.Series(cells.relabel(names, pd.CategoricalDtype(sorted(used))), copy=False)


def _isolates(
    frame: Columns, organism_at: int, cells: Cells, names: list[str | None], sheet: Sheet, findings: Findings
) -> np.ndarray | None:
    """Mark the rows that are neither "no growth" nor empty, or return None if all are."""
    sterile = [at for at, name in enumerate(names) if name is None and cells.counts[at]]
    empty = np.empty(0, np.intp)
    if not sheet.is_text and cells.codes.min() < 0:
        empty = rows_where(pd.DataFrame(frame, copy=False), pd.isna, organism_at)
    if not sterile and not empty.size:
        return None
    findings.left_out = {"No growth": int(cells.counts[sterile].sum()), "Empty row": empty.size}
    if sterile:
        spelled = [cells.texts[at] for at in sterile]
        findings.notes.append(
            Finding(
                "{n} with no growth left out: {texts}.",
                n=counted(cells.counts[sterile].sum(), "row"),
                texts=spelled,
            )
        )
    if empty.size:
        findings.notes.append(Finding("{n} left out.", n=counted(empty.size, "empty row")))
    keep = cells.spread([name is not None for name in names])
    keep[empty] = False
    if not keep.any():
        raise InputError(f"The table has no isolates: {' '.join(map(str, findings.notes))}")
    return keep


def _dates(column: pd.Series, dayfirst: bool | None, sheet: Sheet, findings: Findings) -> pd.Series:
    if column.dtype.kind == "M":
        return column
    cells = Cells.of(column)
    dates = parse_dates(cells, dayfirst)
    if dates.values is None:
        findings.remarks.append(f"The dates were kept as text, and cannot be used: {dates.problem}.")
        return (as_text(column) if sheet.is_text else column).astype("category")
    findings.unreadable("value", "date", cells, dates.unreadable, sheet.place)
    return pd.Series(dates.values, copy=False)
