"""Any source to the canonical table."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates import layouts
from amrjax.isolates.assembly import Assembly, read_wide
from amrjax.isolates.cells import Cells, text_of
from amrjax.isolates.dates import parse_dates
from amrjax.isolates.files import Sheet, Source, load, rows_where, typed
from amrjax.isolates.findings import Findings, Memo, Unknown, counted, memo_of, some, warn
from amrjax.isolates.long import number_isolates, per_isolate, read_long
from amrjax.isolates.names import Aliases, organism_column, organism_name, read_organisms
from amrjax.isolates.plan import Plan, header_score, make_plan
from amrjax.isolates.results import SUFFIXES, has_categories
from amrjax.isolates.values import fold, is_blank

Columns = dict[Hashable, pd.Series]

# Before pandas 3, a table that shared its columns would let the user's edits reach the original.
_COPY = int(pd.__version__.split(".")[0]) < 3
_TOTAL = re.compile(r"(grand |sub)?totals?\b.*|sum|summe|gesamt|count", re.IGNORECASE)


def read(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    aliases: Mapping[str, str | None] | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a laboratory's export into the canonical table, which has one row per isolate.

    Parameters
    ----------
    source : path or DataFrame
        CSV, TSV, gzip, Excel or Parquet; wide, or long with a row per isolate and drug. A DataFrame is not
        changed, and a wide one keeps its index.
    columns : dict, optional
        What a column is, where its header does not say: a role such as ``"organism"``, a drug's column such
        as ``"AMC"`` or ``"AMC_mic"``, or ``"other"`` to leave it alone.
    aliases : dict, optional
        What a drug name, organism name or cell value means: ``{"CFZ": "cefazolin", "POS": "R"}``.
    dayfirst : bool, optional
        Whether 03/04/2024 is 3 April. Needed only when no date in the column shows the order.
    sheet : str, optional
        The sheet to read, in a workbook that has several tables.

    Returns
    -------
    DataFrame
        ``organism``, ``patient`` and ``date`` where the source has them; for each drug, categorical columns
        ``AMC`` (S, SDD, I, R) and ``AMC_mic``; and every other column as it was.

    Raises
    ------
    InputError
        If the source is missing, empty, has no drug, or can be read in two ways.

    Warns
    -----
    InputWarning
        Once, counting whatever was not understood or was left out.

    Examples
    --------
    >>> export = pd.DataFrame({"Pathogen": ["E. coli", "sau"], "Ciprofloxacin": ["≤ 0,25; S", "resistant"]})
    >>> read(export)
                    organism CIP CIP_mic
    0       Escherichia coli   S  <=0.25
    1  Staphylococcus aureus   R     NaN
    """
    table, findings = examine(source, columns, aliases, dayfirst, sheet)
    if not findings.has_results:
        raise InputError(no_drugs(table, findings))
    warn(findings.summary())
    return table


def no_drugs(table: pd.DataFrame, findings: Findings) -> str:
    """Explain a table with no results."""
    if zones := [repr(name) for name, taken in findings.columns.items() if "disk zones" in taken]:
        return (
            f"The only results are disk zones ({some(zones)}), which amrjax does not interpret. Export S/I/R or "
            "MICs. If these are MICs, say so with columns={'its header': 'AMC_mic'}."
        )
    return (
        f"No drug column was found among {some([*map(repr, table.columns)])}. Name one with columns="
        "{'its header': 'AMC'} (--column 'its header=AMC'). In a table with a row per isolate and drug, "
        "name the 'isolate', 'drug' and 'category' or 'mic' columns."
    )


def examine(
    source: Source,
    columns: Mapping[str, str] | None,
    aliases: Mapping[str, str | None] | None,
    dayfirst: bool | None,
    page: str | None,
) -> tuple[pd.DataFrame, Findings]:
    """Do the work of ``read``, and return what it found instead of warning."""
    if not isinstance(columns, Mapping | None):
        raise InputError(f"columns= takes a dict such as {{'Bug': 'organism'}}, not {columns!r}.")
    if dayfirst not in (None, True, False):
        raise InputError(f"dayfirst= is True, False or None, not {dayfirst!r}.")
    known = Aliases.of(aliases)
    sheet = load(source, partial(header_score, columns=columns or {}), page)
    findings, memo = Findings(rows=len(sheet.frame), notes=list(sheet.notes)), memo_of(sheet.frame)
    sheet = _without_footer(sheet, findings) if sheet.is_text else sheet
    frame = _columns(sheet)
    # Names were reported when the table was first read. Concatenating loses the memo, but not the types.
    quiet = "amrjax" in sheet.frame.attrs or any(map(has_categories, frame.values()))
    plan = make_plan(frame, columns or {}, known, memo, findings)
    findings.layout = f"{plan.layout.name.split(',')[0]}, {'long' if plan.is_long else 'wide'}"
    findings.columns = dict.fromkeys(map(str, frame), "kept as it is")
    findings.columns |= {
        str(name): role for role, name in plan.roles.items() if role not in ("genus", "species")
    }

    frame, keep = _with_roles(frame, plan, known, sheet, findings, quiet=quiet)
    if keep is not None:
        if not keep.any():
            raise InputError(f"The table has no isolates: {' '.join(findings.notes)}")
        frame = {name: column[keep].reset_index(drop=True) for name, column in frame.items()}
        sheet = replace(sheet, frame=sheet.frame.iloc[keep, :0])
    if "date" in frame:
        frame["date"] = _dates(frame["date"], dayfirst, sheet, findings)

    meanings = dict.fromkeys(map(fold, plan.layout.untested), "") | known.values
    assembly = Assembly(sheet, meanings, memo, findings, quiet)
    if plan.is_long:
        groups = number_isolates(frame, plan, sheet, findings)
        read_long(frame, plan, known, groups, assembly)
        tests = [name for role, name in plan.roles.items() if role in layouts.TEST_ROLES]
        frame = per_isolate({n: c for n, c in frame.items() if n not in tests}, plan, groups, findings)
        index, targets = pd.RangeIndex(groups.max() + 1), {}
    else:
        index = pd.RangeIndex(len(sheet.frame)) if sheet.is_text else sheet.frame.index
        targets = read_wide(frame, plan.drugs, assembly)
    results = assembly.merged(len(index))
    findings.has_results = bool(assembly.unusable) or any(not name.endswith("_disk") for name in results)

    table = pd.DataFrame(_arranged(frame, targets, results, plan, sheet), copy=_COPY)
    table.index = index
    table.attrs = {key: value for key, value in sheet.frame.attrs.items() if key != "amrjax"}
    names = {
        name: stem
        for name, stem in assembly.names.items()
        if name not in (stem + s for s in SUFFIXES.values())
    }
    others = sorted(str(name) for name in table if name not in results and name not in plan.drugs)
    Memo(memo.names | names, assembly.unusable, others, sorted(plan.untouched), memo.undecided).attach(table)
    return table, findings


def _without_footer(sheet: Sheet, findings: Findings) -> Sheet:
    """Leave out the totals and remarks under a file's last isolate."""
    end, texts = len(sheet.frame), []
    while end > 0 and sheet.frame.shape[1] > 1 and len(texts) < 20:
        first, *rest = (
            text_of(cell) if pd.notna(cell) else "" for cell in sheet.frame.iloc[end - 1].tolist()
        )
        remark = not any(rest) and " " in first and not organism_name(first)
        if not (remark or _TOTAL.fullmatch(first)):
            break
        end, texts = end - 1, [repr(first), *texts]
    if not texts:
        return sheet
    findings.notes.append(
        f"{counted(len(texts), 'row')} under the table left out as a footer: {some(texts)}."
    )
    return replace(sheet, frame=sheet.frame.iloc[:end])


def _columns(sheet: Sheet) -> Columns:
    """The columns by name, on a plain index, without empty nameless ones or exact repeats."""
    if sheet.frame.empty:
        raise InputError("The table is empty: it has no rows of data, or no columns.")
    if sheet.frame.columns.nlevels > 1:
        raise InputError("The table's columns have several levels. Flatten them to one name each.")
    plain = sheet.frame.reset_index(drop=True)
    plain.attrs = {}
    frame: Columns = {}
    for position, (name, column) in enumerate(plain.items()):
        if name == "":
            if column.isna().all():
                continue
            name = f"Unnamed: {position}"
        if name in frame and not column.astype(object).equals(frame[name].astype(object)):
            raise InputError(
                f"Two columns are named {name!r} (the second is number {position + 1}), and they differ. "
                "Rename or remove one."
            )
        frame[name] = column
    return frame


def _binomial(genus: str, species: str) -> str:
    if is_blank(species) or is_blank(genus):
        return genus if is_blank(species) else species
    return (
        species
        if fold(species).split()[0].rstrip(".") in (fold(genus), fold(genus)[0])
        else f"{genus} {species}"
    )


def _with_roles(
    frame: Columns, plan: Plan, aliases: Aliases, sheet: Sheet, findings: Findings, *, quiet: bool
) -> tuple[Columns, np.ndarray | None]:
    """Rename the organism, patient and date, resolve the organisms, and say which rows are isolates."""
    renamed = {plan.roles[role]: role for role in ("organism", "patient", "date") if role in plan.roles}
    # A column that has a role's name but not the role gives way.
    renamed = {role: f"{role} (source)" for role in renamed.values()} | renamed
    parts = [plan.roles[role] for role in ("genus", "species") if role in plan.roles]
    named = {renamed.get(name, name): column for name, column in frame.items()}
    if "organism" in plan.roles:
        header, cells = str(plan.roles["organism"]), Cells.of(named["organism"])
    elif parts:
        header, cells = " + ".join(map(str, parts)), Cells.of(frame[parts[0]])
        cells = cells.join(Cells.of(frame[parts[1]]), _binomial) if len(parts) > 1 else cells
        findings.columns |= dict.fromkeys(map(str, parts), "organism, and kept as it is")
        named = {"organism": pd.Series(dtype=object), **named}
    else:
        return named, None
    names, keep = read_organisms(cells, header, aliases, sheet, findings, quiet=quiet)
    if not sheet.is_text and cells.codes.min() < 0 and "organism" in plan.roles:
        first = list(frame).index(plan.roles["organism"])
        if len(blank := rows_where(pd.DataFrame(frame, copy=False), pd.isna, first)):
            findings.notes.append(f"{counted(len(blank), 'empty row')} left out.")
            keep = np.ones(len(cells.codes), bool) if keep is None else keep
            keep[blank] = False
    named["organism"] = pd.Series(organism_column(named["organism"], cells, names), copy=False)
    return named, keep


def _dates(column: pd.Series, dayfirst: bool | None, sheet: Sheet, findings: Findings) -> pd.Series:
    if column.dtype.kind == "M":
        return column
    cells = Cells.of(column)
    dates = parse_dates(cells, dayfirst)
    if dates.values is None:
        findings.remarks.append(f"The dates were kept as text, and cannot be used: {dates.problem}.")
        return column.astype("category")
    for at in dates.unreadable:
        first = sheet.place(cells.first_row(at))
        findings.unknown.append(Unknown("value", "date", cells.texts[at], int(cells.counts[at]), first))
    return pd.Series(dates.values, copy=False)


def _arranged(
    frame: Columns, targets: dict[Hashable, list[str]], results: dict[str, Any], plan: Plan, sheet: Sheet
) -> dict[Hashable, Any]:
    """The canonical columns, each in the place of the one it came from."""
    identifiers = {"patient", plan.roles.get("isolate"), plan.roles.get("specimen")}
    table: dict[Hashable, Any] = {}
    for name, column in frame.items():
        if name in targets:
            table |= {target: results[target] for target in targets[name]}
            continue
        if sheet.is_text and name not in ("organism", "date"):
            roles = layouts.roles_of(plan.layout, str(name)).keys()
            column = typed(column, numbers=name not in identifiers and not roles & {"isolate", "specimen"})
        if name in results:
            name = f"{name} ({'unreadable' if name in plan.drugs else 'source'})"
        table[name] = column
    return table | results
