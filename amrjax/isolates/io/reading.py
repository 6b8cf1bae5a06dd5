"""Any source to the canonical table."""

from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from amrjax.errors import InputError, some, warn
from amrjax.isolates.io.assembly import Assembly
from amrjax.isolates.io.cells import factorize
from amrjax.isolates.io.files import Source, load
from amrjax.isolates.io.findings import Findings
from amrjax.isolates.io.layouts import TEST_ROLES, roles_of
from amrjax.isolates.io.long import read_long
from amrjax.isolates.io.plan import Plan, header_score, make_plan
from amrjax.isolates.io.roles import apply_roles, organism_table
from amrjax.isolates.io.sheets import Sheet, as_text, as_values
from amrjax.isolates.io.wide import read_wide
from amrjax.isolates.names import Aliases, organism_name
from amrjax.isolates.table import Memo, has_categories, memo_of
from amrjax.isolates.values import fold

# Before pandas 3, a table that shared its columns would let the user's edits reach the original.
_COPY = int(pd.__version__.split(".")[0]) < 3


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


def read_organisms(names: pd.Series) -> pd.DataFrame:
    """Resolve the organisms of a table of counts, and leave out "no growth", just as `read` does."""
    if names.empty:
        raise InputError("The table of counts has no isolates.")
    findings = Findings()
    table = organism_table(names, findings)
    warn(findings.summary("Correct the names in the table of counts."))
    return table


def no_drugs(table: pd.DataFrame, findings: Findings) -> str:
    """Explain a table with no results."""
    if zones := [repr(name) for name, taken in findings.columns.items() if "disk zones" in taken]:
        return (
            f"The only results are disk zones ({some(zones)}), which amrjax does not interpret. Export "
            "S/I/R or MICs. If these are MICs, name each with columns={'its header': 'AMC_mic'}."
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
    return examine_sheet(sheet, columns or {}, known, dayfirst)


def examine_sheet(
    sheet: Sheet, columns: Mapping[str, str], known: Aliases, dayfirst: bool | None
) -> tuple[pd.DataFrame, Findings]:
    """Do the work of `examine` on a table that is loaded already."""
    sheet = sheet.without_footer(organism_name)
    findings, memo = Findings(rows=len(sheet.frame), notes=list(sheet.notes)), memo_of(sheet.frame)
    frame = sheet.columns()
    # Names were reported when the table was first read. Concatenating loses the memo, but not the types.
    findings.read_before = "amrjax" in sheet.frame.attrs or any(map(has_categories, frame.values()))
    plan = make_plan(frame, columns, known, memo, findings)
    findings.layout = f"{plan.layout.name.split(',')[0]}, {'long' if plan.is_long else 'wide'}"
    findings.columns = dict.fromkeys(map(str, frame), "kept as it is")
    findings.columns |= {str(name): role for role, name in plan.roles.items()}
    if sheet.is_text:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            frame = dict(zip(frame, pool.map(partial(_typed, plan), frame, frame.values()), strict=True))
        sheet = replace(sheet, frame=sheet.frame.iloc[:, :0])
    frame, sheet = apply_roles(frame, plan, known, sheet, findings, dayfirst)

    meanings = dict.fromkeys(map(fold, plan.layout.untested), "") | known.values
    assembly = Assembly(sheet, meanings, memo, findings)
    if plan.is_long:
        frame, size = read_long(frame, plan, known, assembly)
        index, targets = pd.RangeIndex(size), {}
    else:
        index = pd.RangeIndex(len(sheet.frame)) if sheet.is_text else sheet.frame.index
        targets = read_wide(frame, plan.drugs, assembly)
    results = assembly.merged(len(index))
    findings.has_results = bool(assembly.unusable) or any(not name.endswith("_disk") for name in results)

    arranged: dict[Hashable, Any] = {}
    for name, column in frame.items():
        if name in targets:
            arranged |= {target: results[target] for target in targets[name]}
            continue
        column = as_text(column) if sheet.is_text and name in plan.drugs else column
        arranged[
            f"{name} ({'unreadable' if name in plan.drugs else 'source'})" if name in results else name
        ] = column
    table = pd.DataFrame(arranged | results, copy=_COPY)
    table.index = index
    table.attrs = {key: value for key, value in sheet.frame.attrs.items() if key != "amrjax"}
    others = sorted(str(name) for name in table if name not in results and name not in plan.drugs)
    names = memo.names | assembly.names
    Memo(names, assembly.unusable, others, sorted(plan.untouched), memo.undecided).attach(table)
    return table, findings


def _typed(plan: Plan, name: Hashable, column: pd.Series) -> pd.Series:
    """Give a file's column its type: codes if it is still to be parsed, and text if it identifies."""
    role = next((role for role, header in plan.roles.items() if header == name), None)
    if name in plan.drugs or role in ("organism", "date", *TEST_ROLES):
        codes, texts = factorize(column)
        return pd.Series(pd.Categorical.from_codes(codes, texts.astype(str), validate=False), copy=False)
    is_identifier = role or roles_of(plan.layout, str(name)).keys() & {"isolate", "specimen"}
    return as_text(column) if is_identifier else as_values(column)
