"""The two shapes of table: wide, with a row per isolate, and long, with a row per isolate and drug."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import Finding, InputError, Name, counted
from amrjax.isolates.annotations import (
    UNSTATED,
    is_standard_header,
    marker_cells,
    standard_named,
    standards_in,
)
from amrjax.isolates.distinct import Distinct, distinct, distinct_columns
from amrjax.isolates.io.columns.headers import SUFFIXES, DrugColumn, Headers
from amrjax.isolates.io.columns.layouts import TEST_ROLES, VALUE_ROLES, layout_of
from amrjax.isolates.io.columns.plan import ColumnPlan
from amrjax.isolates.io.files.sheets import Columns
from amrjax.isolates.io.findings import READ_CELLS, UNTESTED_CELLS, ReadingLog
from amrjax.isolates.io.grouping import first_filled, isolate_codes, known_codes
from amrjax.isolates.io.results import DrugResults, with_sign
from amrjax.isolates.names import Aliases
from amrjax.isolates.table import has_categories, has_mics, has_zones
from amrjax.isolates.values import Value, fold, is_blank, plain, understand
from amrjax.reference.markers import marker_of_header

_IS_CANONICAL = {"": has_categories, "_mic": has_mics, "_disk": has_zones}
_HOLDS = {"category": "result", "mic": "mic", "gradient": "mic", "measurement": "result", "disk": "disk"}
_UNITS = {
    "mm": re.compile(r"^(mm|dd|kb|d)$|dis[kc]|kirby|zone"),
    "mg/L": re.compile(r"g ?/ ?m?l|\bmic\b|dilution|e.?test|gradient"),
}


def read_wide(frame: Columns, plan: ColumnPlan, results: DrugResults) -> dict[Hashable, list[str]]:
    """Feed the drug columns to ``results``. Return what each turned into, unless it stays as it is."""
    signs = {fold(each.drug.source): header for header, each in plan.drugs.items() if each.holds == "sign"}
    signs_by_stem = {plan.drugs[header].drug.stem: header for header in signs.values()}
    targets: dict[Hashable, list[str]] = {}
    parsed: dict[Hashable, dict[str, Any]] = {}
    uncoded = [header for header in plan.sources if not isinstance(frame[header].dtype, pd.CategoricalDtype)]
    read_ahead = distinct_columns([frame[header] for header in uncoded])
    for header in plan.sources:
        column, values = plan.drugs[header], frame[header]
        drug, suffix = column.drug, SUFFIXES[column.holds]
        sign = signs.get(fold(drug.source), signs_by_stem.get(drug.stem)) if suffix != "_disk" else None
        if header == column.target(suffix) and sign is None and _IS_CANONICAL[suffix](values):
            parsed[header] = {suffix: values}
            results.log.cells[READ_CELLS] += int(values.count()) if results.log.for_check else 0
        else:
            cells = next(read_ahead) if header in uncoded else distinct(values)
            cells = cells if sign is None else cells.join(distinct(frame[sign]), with_sign)
            parsed[header] = results.parse(header, column, cells)
        if sign is not None and "_mic" in parsed[header]:
            targets[sign] = []
            results.log.columns[str(sign)] = f"signs for {header}"
    for header, columns in parsed.items():
        column = plan.drugs[header]
        if (rival := _rival_disk(header, plan.drugs, parsed)) is not None:
            stem = f"{column.drug.stem} (disk {column.potency})"
            words = "{header!r} is another disk than {rival!r}, and was kept apart as {stem!r}."
            results.log.note(words, header=Name(header), rival=Name(rival), stem=Name(stem))
            column = column._replace(drug=column.drug._replace(stem=stem))
        if header != column.target(SUFFIXES[column.holds]):
            results.remember(str(header), column.drug.stem)
        results.describe(str(header), column.drug, columns)
        if not columns:
            continue
        # Zones move under a header that says what they are: filtered to 16 and 32, they would pass for MICs.
        if "_disk" in columns and column.holds != "disk" and not column.potency:
            words = (
                "The numbers in {header!r} were taken for disk zones. If they are MICs, say so with "
                "columns={{{header!r}: {mic!r}}}."
            )
            results.log.note(words, header=Name(header), mic=Name(column.target("_mic")))
        targets[header] = [column.target(suffix) for suffix in columns if suffix != "_lost"]
        results.add(header, column, columns, standard_named(column.standard))
    return targets


def _rival_disk(
    header: Hashable, drugs: dict[Hashable, DrugColumn], parsed: dict[Hashable, dict[str, Any]]
) -> Hashable | None:
    """Return a disk of another strength that gave the same isolates other categories, and takes precedence.

    That is the one with more results, or else the stronger. Disks for different species are no rivals.
    """
    column = drugs[header]
    for other, columns in parsed.items() if column.potency and "" in parsed[header] else ():
        rival = drugs[other]
        if rival.drug.stem == column.drug.stem and rival.potency and "" in columns:
            own, theirs = (pd.Categorical(each[""]).codes for each in (parsed[header], columns))
            both, n_own, n_theirs = (own >= 0) & (theirs >= 0), (own >= 0).sum(), (theirs >= 0).sum()
            differ = (
                rival.potency != column.potency and 2 * both.sum() > n_own and (own != theirs)[both].any()
            )
            if differ and (n_theirs, float(rival.potency)) > (n_own, float(column.potency)):
                return other
    return None


def read_long(
    frame: Columns, plan: ColumnPlan, aliases: Aliases, strains: np.ndarray | None, results: DrugResults
) -> tuple[Columns, np.ndarray]:
    """Feed the results to ``results``. Return the other columns with a row per isolate, and each row's."""
    drugs, sources = distinct(frame[plan.roles["drug"]]), _sources(frame, plan)
    tests = _rows_by_drug(drugs)
    groups = isolate_codes(frame, plan, tests, list(sources.values()), strains, results.sheet, results.log)
    stated = [column for name, column in frame.items() if is_standard_header(name)]
    standards, headers = (
        standards_in(stated, len(groups)),
        Headers(layout_of((*map(str, frame), *tests)), aliases),
    )
    potencies = distinct(frame[plan.roles["potency"]]) if "potency" in plan.roles else None
    for name, rows in tests.items():
        column, suffixes = headers.read(name, plan.layout.codes), set[str]()
        marker = None if column.drug.known else marker_of_header(name)
        if marker or not name:
            parts = [source.take(rows) for source in sources.values()]
            _count_cells(parts, READ_CELLS if marker else "With no drug named", results.log)
            if marker:
                results.as_text[name] = _marker_results(marker, parts), groups[rows]
            else:
                _report_orphans(parts, rows, results)
            continue
        for potency, own in _rows_by_potency(potencies, rows).items():
            test = column.with_potency(potency or column.potency)
            standard = standard_named(column.standard)
            standard = standards[own] if stated and standard == UNSTATED else standard
            suffixes |= _read_test(test, own, sources, plan, standard, groups[own], results)
        results.remember(name, column.drug.stem)
        results.describe(f"{plan.roles['drug']} = {name}", column.drug, suffixes)
    of_tests = [*(name for role, name in plan.roles.items() if role in TEST_ROLES), *plan.signs.values()]
    others = {name: column for name, column in frame.items() if name not in of_tests}
    return _per_isolate(others, plan, groups, results.log), groups


def _read_test(
    column: DrugColumn,
    rows: np.ndarray,
    sources: dict[str, Distinct],
    plan: ColumnPlan,
    standard: np.ndarray | int,
    isolate: np.ndarray,
    results: DrugResults,
) -> set[str]:
    """Feed one drug's ``rows`` to ``results``. Return the kinds of column that they made."""
    parts, suffixes = {role: source.take(rows) for role, source in sources.items()}, set[str]()
    # Empty sources are passed over, but a drug that has only those keeps a column.
    filled = [role for role, part in parts.items() if any(understand(t) != Value() for t in part.texts)]
    filled = filled or list(parts)[:1]
    _count_cells([part for role, part in parts.items() if role not in filled], UNTESTED_CELLS, results.log)
    for role in filled:
        # A test's name may say its method, as WHONET's do.
        holds = column.holds if role == "measurement" and column.holds in ("mic", "disk") else _HOLDS[role]
        header, source = plan.roles[role], column._replace(holds=holds)
        columns = results.parse(header, source, parts[role], rows)
        results.add(header, source, columns, standard, isolate)
        suffixes.update(columns)
        if not columns:
            texts = parts[role].spread([text or None for text in parts[role].texts], object)
            results.as_text[source.target(SUFFIXES[holds])] = texts, isolate
    return suffixes


def _count_cells(parts: list[Distinct], fate: str, log: ReadingLog) -> None:
    for part in parts if log.for_check else ():
        log.count_cells(
            [text and (UNTESTED_CELLS if understand(text) == Value() else fate) for text in part.texts], part
        )


def _rows_by_potency(potencies: Distinct | None, rows: np.ndarray) -> dict[str, np.ndarray]:
    if potencies is None:
        return {"": rows}
    numbers = (re.match(r"\d+([.,]\d+)?", text) for text in potencies.texts)
    spelled = [f"{float(number[0].replace(',', '.')):g}" if number else "" for number in numbers]
    of_row = np.array(spelled)[potencies.codes[rows]]
    return {str(potency): rows[of_row == potency] for potency in np.unique(of_row)}


def _marker_results(marker: str, parts: list[Distinct]) -> np.ndarray:
    """Spell a marker's results one way, from whichever column has each. A positive sorts last."""
    spelled, unread = np.full((2, len(parts[0].codes)), None, object)
    for part in reversed(parts):
        said = [{True: "positive", False: "negative", None: None}[x] for x in marker_cells(marker, part)[0]]
        for results, texts in ((spelled, said), (unread, [text or None for text in part.texts])):
            np.copyto(results, found := part.spread(texts, object), where=pd.notna(found))
    return np.asarray(np.where(pd.notna(spelled), spelled, unread))


def _with_unit(value: str, how: str) -> str:
    unit = next((unit for unit, pattern in _UNITS.items() if pattern.search(fold(how))), None)
    said = understand(value) or (understand(value.removeprefix("0")) if unit == "mm" else None)
    if not unit or not said or said.number is None or said.unit:
        return value
    return f"{said.label} {unit} {said.category or ''}".strip()


def _sources(frame: Columns, plan: ColumnPlan) -> dict[str, Distinct]:
    """Each column of values, with its row's sign and unit written into it."""
    cells = {
        role: distinct(frame[plan.roles[role]])
        for role in (*VALUE_ROLES, "sign", "unit", "method")
        if role in plan.roles
    }
    sources = {role: cells[role] for role in VALUE_ROLES if role in cells}
    if not sources:
        raise InputError(
            f"Column {plan.roles['drug']!r} names drugs, but no column holds their results. Name it with "
            "columns={'its header': 'category'} for S/I/R, or 'mic' for MICs."
        )
    for role in sources.keys() - {"disk"}:
        for extra, join in (("sign", with_sign), ("unit", _with_unit), ("method", _with_unit)):
            if extra in cells:
                sources[role] = sources[role].join(cells[extra], join)
    for role, header in plan.signs.items():
        sources[role] = sources[role].join(distinct(frame[header]), with_sign)
    return sources


def _rows_by_drug(drugs: Distinct) -> dict[str, np.ndarray]:
    spellings: dict[str, str] = {}
    spelled = ["" if is_blank(text) else spellings.setdefault(plain(text), text) for text in drugs.texts]
    codes, names = pd.factorize(np.array(spelled, object))
    drug_of = drugs.spread(codes, np.min_scalar_type(len(names)))
    groups = np.split(np.argsort(drug_of, kind="stable"), np.bincount(drug_of).cumsum())
    return {name: rows for name, rows in zip(names, groups, strict=False) if len(rows)}


def _report_orphans(parts: list[Distinct], rows: np.ndarray, results: DrugResults) -> None:
    filled = [part.spread([understand(text) != Value() for text in part.texts]) for part in parts]
    if len(orphans := rows[np.any(filled, axis=0)]):
        words = "{n} with no drug named left out (first: {first})."
        results.log.note(words, n=counted(len(orphans), "result"), first=results.sheet.place(orphans[0]))


def _per_isolate(frame: Columns, plan: ColumnPlan, groups: np.ndarray, log: ReadingLog) -> Columns:
    """Reduce each column to a value per isolate. Leave out those that describe the test instead."""
    if groups[-1] == len(groups) - 1:
        return frame
    columns, left_out, varying = {}, [], []
    for name, column in frame.items():
        codes = known_codes(frame, name)
        first, varies = first_filled(groups, codes)
        repeated = np.count_nonzero(np.bincount(groups[codes >= 0]) > 1)
        expected = plan.layout.is_per_test(str(name)) or is_standard_header(name)
        if varies.sum() > (0 if expected else repeated / 2) and name != "date":
            if name in plan.unused:
                continue
            log.columns[str(name)] = "left out: it describes the test, not the isolate"
            if not expected:
                left_out.append(Name(name))
            continue
        if varies.any():
            varying.append(
                Finding("{column!r} ({n})", column=Name(name), n=counted(int(varies.sum()), "isolate"))
            )
        columns[name] = column.take(first).reset_index(drop=True)
    if left_out:
        log.note("Columns that vary within most isolates were left out: {names!r}.", names=left_out)
    if varying:
        log.note("Where a column varies within an isolate, its first value was kept: {names}.", names=varying)
    return columns
