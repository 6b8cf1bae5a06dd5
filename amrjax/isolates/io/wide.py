"""Tables with a row per isolate."""

from collections.abc import Hashable
from typing import Any

from amrjax.errors import Finding, Name
from amrjax.isolates.io.assembly import Assembly, describe
from amrjax.isolates.io.cells import Cells
from amrjax.isolates.io.plan import DrugColumn
from amrjax.isolates.io.results import SUFFIXES, with_sign
from amrjax.isolates.io.sheets import Columns
from amrjax.isolates.table import has_categories, has_mics
from amrjax.isolates.values import fold

_CANONICAL = {"result": has_categories, "mic": has_mics}


def read_wide(
    frame: Columns, drugs: dict[Hashable, DrugColumn], assembly: Assembly
) -> dict[Hashable, list[str]]:
    """Feed the drug columns to ``assembly``. Return what each turned into, unless it stays as it is."""
    findings = assembly.findings
    signs = {fold(drug.source): header for header, (drug, holds) in drugs.items() if holds == "sign"}
    signs_by_stem = {drugs[header].drug.stem: header for header in signs.values()}
    targets: dict[Hashable, list[str]] = {}
    for header, (drug, holds) in drugs.items():
        if holds == "sign":
            continue
        column, suffix = frame[header], SUFFIXES[holds]
        sign = signs.get(fold(drug.source), signs_by_stem.get(drug.stem)) if holds != "disk" else None
        columns: dict[str, Any]
        if header == drug.stem + suffix and sign is None and holds != "disk" and _CANONICAL[holds](column):
            columns = {suffix: column}
        else:
            cells = Cells.of(column)
            cells = cells if sign is None else cells.join(Cells.of(frame[sign]), with_sign)
            columns = assembly.read(header, DrugColumn(drug, holds), cells).columns
            assembly.remember(str(header), drug.stem)
        findings.columns[str(header)] = describe(drug, list(columns))
        if sign is not None and "_mic" in columns:
            targets[sign] = []
            findings.columns[str(sign)] = f"signs for {header}"
        if not columns or (holds == "disk" and list(columns) == ["_disk"]):
            continue
        # Zones move under a header that says what they are: filtered to 16 and 32, they would pass for MICs.
        if "_disk" in columns and holds != "disk":
            findings.notes.append(
                Finding(
                    "The numbers in {header!r} were taken for disk zones, which are not used. If they are "
                    "MICs, say so with columns={{{header!r}: '{drug}_mic'}}.",
                    header=Name(header),
                    drug=Name(drug.stem),
                )
            )
        targets[header] = [drug.stem + suffix for suffix in columns]
        for suffix, results in columns.items():
            assembly.add(drug.stem + suffix, header, drug, results)
    return targets
