"""Any source to the canonical table."""

from collections.abc import Collection, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError, Name, some, warn
from amrjax.isolates.annotations import mark_lost, set_standards
from amrjax.isolates.distinct import distinct, factorize
from amrjax.isolates.io.columns.layouts import TEST_ROLES, roles_of
from amrjax.isolates.io.columns.naming import applicable
from amrjax.isolates.io.columns.needed import needed_headers
from amrjax.isolates.io.columns.plan import ColumnPlan, header_score, plan_columns
from amrjax.isolates.io.files import Source, load
from amrjax.isolates.io.files.sheets import Columns, Sheet
from amrjax.isolates.io.findings import ReadingLog
from amrjax.isolates.io.instructions import Clash, Instructions, OptionsFile, Suggestion
from amrjax.isolates.io.results import DrugResults
from amrjax.isolates.io.roles import apply_roles, find_organisms, name_organisms
from amrjax.isolates.io.rows import counts_of, judge_counts, keep_isolates, leave_out_cultures, with_counts
from amrjax.isolates.io.shapes import read_long, read_wide
from amrjax.isolates.names import Aliases, organism_name, sort_aliases
from amrjax.isolates.table import Memo, has_categories, memo_of, migrate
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
    encoding: str | None = None,
    options: OptionsFile | None = None,
) -> pd.DataFrame:
    """Read a laboratory's export into the canonical table, which has one row per isolate.

    Parameters
    ----------
    source : path or DataFrame
        CSV, TSV, gzip, Excel, SQLite or Parquet; wide, or long with a row per isolate and drug. A DataFrame
        is not changed, and a wide one keeps its index. It may be any with the Arrow interface.
    columns : dict, optional
        What a column is, where its header does not say: a role such as ``"organism"``, a drug's column such
        as ``"AMC"`` or ``"AMC_mic"``, a marker such as ``"ESBL"``, or ``"other"`` to leave it alone.
    aliases : dict, optional
        What a drug, organism, result or label means: ``{"CFZ": "cefazolin", "POS": "R"}``.
    dayfirst : bool, optional
        Whether 03/04/2024 is 3 April. Needed only when no date in the column shows the order.
    sheet : str, optional
        The sheet to read, in a workbook that has several tables.
    encoding : str, optional
        A text file's encoding, such as ``"cp1251"``. It is detected otherwise.
    options : path, optional
        A file of the options above, such as `CheckReport.save_options` writes.

    Returns
    -------
    DataFrame
        ``organism``, ``patient`` and ``date`` where the source has them; for each drug, categorical columns
        ``AMC`` (S, SDD, I, R) and ``AMC_mic``; and every other column as it was. Further columns say which
        standard the results follow, which were unreadable, and what markers the organisms' names stated.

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
    given = Instructions.of(
        options, columns=columns, aliases=aliases, dayfirst=dayfirst, sheet=sheet, encoding=encoding
    )
    table, log = examine(source, given)
    warn(log.summary())
    return table


def read_organisms(names: pd.Series) -> pd.DataFrame:
    """Resolve the organisms of a table of counts, and leave out "no growth", just as `read` does."""
    if names.empty:
        raise InputError("The table of counts has no isolates.")
    log, organisms = ReadingLog(), name_organisms("organism", distinct(names), Aliases())
    leave_out_cultures(organisms, log)
    organisms.report(None, None, Sheet(names.to_frame()), log)
    table = organisms.column().set_axis(names.index).dropna().to_frame("organism")
    if table.empty:
        raise InputError(f"The table has no isolates: {log.notes[0]}")
    warn(log.summary("Correct the names in the table of counts."))
    return table


def examine(
    source: Source, given: Instructions, *, for_check: bool = False, wanted: Collection[str] | None = None
) -> tuple[pd.DataFrame, ReadingLog]:
    """Do the work of `read`, and return what it found instead of warning.

    A batch run names the columns ``wanted`` besides the organism and the drugs. The rest may go unread.
    """
    columns, aliases, log = given.columns, sort_aliases(given.aliases), ReadingLog(for_check=for_check)
    choose = None if wanted is None else partial(needed_headers, wanted, columns, aliases)
    sheet = load(source, partial(header_score, columns=columns), given.sheet, choose, given.encoding)
    sheet = sheet.without_footer(organism_name)
    if wanted is not None:
        # Each laboratory has its own headers, so an instruction need not apply to every file of a run.
        columns = applicable(columns, sheet.frame.columns)
    try:
        frame = sheet.columns(log.clashes)
        plan = plan_columns(frame, columns, aliases, memo_of(sheet.frame), log.clashes)
        _start_log(log, sheet, frame, plan)
        judge_counts(frame, plan, log)
        if sheet.is_text:
            frame = _typed(frame, plan)
            sheet = replace(sheet, frame=sheet.frame.iloc[:, :0])
        table = _canonical(frame, sheet, plan, aliases, given.dayfirst, log)
    except InputError as error:
        raise InputError("\n".join([*(clash.text for clash in log.clashes), str(error)])) from None
    if log.clashes and not for_check:
        raise InputError("\n".join(clash.text for clash in log.clashes))
    return table, log


def _canonical(
    frame: Columns, sheet: Sheet, plan: ColumnPlan, aliases: Aliases, dayfirst: bool | None, log: ReadingLog
) -> pd.DataFrame:
    memo, attrs = memo_of(sheet.frame), sheet.frame.attrs
    frame, organisms, sheet = keep_isolates(frame, find_organisms(frame, plan, aliases), plan, sheet, log)
    counted_in = plan.roles.get("count")
    counts = None if counted_in is None else counts_of(frame[counted_in], counted_in, sheet)
    frame = apply_roles(frame, organisms, plan, aliases, sheet, log, dayfirst)

    meanings = {fold(text): meant for text, meant in plan.layout.values.items()} | aliases.values
    results, leads = DrugResults(sheet, meanings, memo, log), None
    if plan.is_long:
        frame, groups = read_long(frame, plan, aliases, organisms and organisms.strains(), results)
        leads = np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))
        index, targets, log.joined = pd.RangeIndex(len(leads)), {}, len(groups) - len(leads)
        counts = counts if counts is None else counts[leads]
    else:
        index = pd.RangeIndex(len(sheet.frame)) if sheet.is_text else sheet.frame.index
        targets = read_wide(frame, plan, results)
    if organisms:
        organisms.report(leads, counts, sheet, log)
    drugs = results.merged(len(index))
    table = pd.DataFrame(_arranged(frame, drugs, targets, plan, sheet), copy=_COPY)
    table.index = index
    for drug, spans in results.lost.items():
        mark_lost(table, drug, spans)
    set_standards(table, results.standards)
    migrate(table, attrs)
    if counts is not None:
        table = with_counts(table, counted_in, counts, log)
    table.attrs = {key: value for key, value in attrs.items() if key != "amrjax"}
    others = sorted(str(name) for name in table if name not in drugs and name not in plan.drugs)
    Memo(memo.names | results.names, results.unusable, others, sorted(plan.untouched)).attach(table)
    if not results.unusable and not drugs:
        log.clashes.append(Clash(_why_no_results(table)))
    return table


def _start_log(log: ReadingLog, sheet: Sheet, frame: Columns, plan: ColumnPlan) -> None:
    headers = [str(header) for header in frame]
    roles = {str(header): role for role, header in plan.roles.items()}
    roles |= {str(header): "sign" for header in plan.signs.values()}
    # Concatenating loses the memo, but not the types.
    log.read_before = "amrjax" in sheet.frame.attrs or any(map(has_categories, frame.values()))
    log.layout = f"{plan.layout.name.split(',')[0]}, {'long' if plan.is_long else 'wide'}"
    if sheet.encoding and not sheet.encoding.lower().startswith(("ascii", "utf")):
        log.layout += f", read as {sheet.encoding}"
    log.left_out.update(sheet.left_out)
    log.rows = len(sheet.frame) + log.left_out.total()
    log.roles = dict.fromkeys([*headers, *sheet.unread], "") | roles
    log.columns = dict.fromkeys(headers, "kept as it is") | roles
    log.columns |= dict.fromkeys(map(str, plan.unused), "not used, though it looks like results")
    log.notes, log.doubts = list(sheet.notes), plan.doubts
    if plan.unused and log.lists_names:
        words = (
            "Not used, though they look like results: columns {names!r}. Say what each is with columns=, or "
            "leave it alone with columns={{{first!r}: 'other'}}."
        )
        log.note(words, names=[Name(name) for name in plan.unused], first=Name(plan.unused[0]))
        log.suggestions += [Suggestion("columns", str(name), ("other",)) for name in plan.unused]


def _typed(frame: Columns, plan: ColumnPlan) -> Columns:
    """Give a file's columns their types: codes if still to be parsed, and text if they identify."""
    import pyarrow as pa

    from amrjax.isolates.io.files.cells import as_text, as_values

    def typed(name: Hashable, column: pd.Series) -> pd.Series:
        role = next((role for role, header in plan.roles.items() if header == name), None)
        if name in plan.drugs or role in ("organism", "date", *TEST_ROLES):
            codes, texts = factorize(column)
            return pd.Series(pd.Categorical.from_codes(codes, texts.astype(str), validate=False), copy=False)
        is_identifier = role or roles_of(plan.layout, str(name)).keys() & {"isolate", "specimen"}
        return as_text(column) if is_identifier else as_values(column)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(frame, pool.map(typed, frame, frame.values()), strict=True))


def _arranged(
    frame: Columns, drugs: dict[str, Any], targets: dict[Hashable, list[str]], plan: ColumnPlan, sheet: Sheet
) -> Columns:
    """Put each drug's columns where their source stood. Another column that has such a name gives way."""
    arranged: Columns = {}
    for name, column in frame.items():
        if name in targets:
            arranged |= {target: drugs[target] for target in targets[name]}
        elif name in plan.drugs:
            arranged[f"{name} (unreadable)" if name in drugs else name] = sheet.kept(column)
        else:
            arranged[f"{name} (source)" if name in drugs else name] = column
    return arranged | drugs


def _why_no_results(table: pd.DataFrame) -> str:
    return (
        f"No drug column was found among {some([*map(repr, table.columns)])}. Name one with columns="
        "{'its header': 'AMC'}. In a table with a row per isolate and drug, "
        "name the 'isolate', 'drug' and 'category' or 'mic' columns."
    )
