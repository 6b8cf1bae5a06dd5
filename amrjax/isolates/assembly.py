"""Gather every source of results into the drug columns of the canonical table."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.cells import Cells
from amrjax.isolates.files import Sheet
from amrjax.isolates.findings import Findings, Memo, Unknown, counted, some
from amrjax.isolates.names import DrugName, ambiguity, drug_advice
from amrjax.isolates.plan import DrugColumn
from amrjax.isolates.results import (
    SUFFIXES,
    Reading,
    has_categories,
    has_mics,
    most_resistant,
    read_results,
    with_sign,
)
from amrjax.isolates.values import fold
from amrjax.reference import drug_name

_KINDS = {"": "S/I/R", "_mic": "MICs", "_disk": "disk zones (kept, not used)"}


@dataclass
class _Part:
    header: Hashable
    drug: DrugName
    results: Any  # a Categorical, or the source's own Series where that is canonical already
    owners: np.ndarray | None = None


@dataclass
class Assembly:
    """Takes sources one by one, then gives the merged columns."""

    sheet: Sheet
    meanings: dict[str, str]
    memo: Memo
    findings: Findings
    quiet: bool
    names: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    _parts: dict[str, list[_Part]] = field(default_factory=lambda: defaultdict(list))
    _raw: dict[str, tuple[pd.Categorical, np.ndarray]] = field(default_factory=dict)
    _reported: set[str] = field(default_factory=set)

    def read(
        self, header: Hashable, column: DrugColumn, cells: Cells, rows: np.ndarray | None = None
    ) -> Reading:
        """Parse one source and report its faults. ``rows`` are its positions in the sheet, if not all."""
        drug, holds = column
        target = drug.stem + SUFFIXES[holds]
        # Filtering must not turn a column that was refused into one with a few strays.
        reading = read_results(cells, holds, self.meanings, strict=target in self.memo.unusable)
        label = str(header) if rows is None else f"{header} for {drug.source}"
        if reading.problem:
            example = cells.texts[reading.unreadable[0] if reading.unreadable else 0]
            self.unusable[target] = (
                f"Column {label!r} cannot be used: {reading.problem}. Map its values with read(..., aliases="
                f"{{{example!r}: 'R', ...}}) (--alias '{example}=R'), or say what its numbers are with "
                f"columns={{{header!r}: {'mic' if rows is not None else drug.stem + '_mic'!r}}}."
            )
            if not self.quiet:
                self.findings.notes.append(self.unusable[target])
        for at in reading.unreadable[:1000] if reading.problem else reading.unreadable:
            first = cells.first_row(at)
            place = self.sheet.place(first if rows is None else rows[first])
            kind = "refused" if reading.problem else "value"
            self.findings.unknown.append(Unknown(kind, label, cells.texts[at], int(cells.counts[at]), place))
        if not (drug.known or self.quiet or drug.stem in self._reported):
            self._reported.add(drug.stem)
            count = int(cells.counts[[bool(text) for text in cells.texts]].sum())
            self.findings.unknown.append(
                Unknown("drug", str(header), drug.stem, count, "", drug_advice(drug.stem))
            )
        self.names[drug.source] = drug.stem
        return reading

    def add(
        self, target: str, header: Hashable, drug: DrugName, results: Any, owners: np.ndarray | None = None
    ) -> None:
        """Add results to the column ``target``. ``owners`` gives the isolate of each, in a long table."""
        self._parts[target].append(_Part(header, drug, results, owners))

    def keep_raw(self, target: str, texts: pd.Categorical, owners: np.ndarray) -> None:
        """Keep a long table's unusable values, so that they can still be mapped."""
        self._raw[target] = texts, owners

    def merged(self, size: int) -> dict[str, Any]:
        """The finished columns, with repeated tests merged."""
        columns, differing = {}, {}
        for target, parts in self._parts.items():
            _refuse_unasked_merge(target, parts)
            if len(parts) == 1 and parts[0].owners is None:
                columns[target] = parts[0].results
                continue
            tests = [(pd.Categorical(part.results), part.owners) for part in parts]
            columns[target], differing[target] = most_resistant(tests, size)
        for target, raw in self._raw.items():
            name = f"{target} (unreadable)" if target in columns else target
            columns[name] = most_resistant([raw], size)[0]
        if listed := [
            f"{target} ({counted(count, 'isolate')})" for target, count in differing.items() if count
        ]:
            self.findings.notes.append(
                f"Repeated tests differ, and the most resistant was kept: {some(listed)}."
            )
        return columns


def _refuse_unasked_merge(target: str, parts: list[_Part]) -> None:
    unasked = list({fold(part.drug.source): part for part in parts if not part.drug.aliased}.values())
    for other in unasked[1:]:
        first = unasked[0]
        if first.owners is None and pd.Categorical(first.results).equals(pd.Categorical(other.results)):
            continue
        name = other.drug.source
        raise InputError(
            f"{first.drug.source!r} and {name!r} both read as {drug_name(first.drug.stem)} ({target}). If they "
            f"are one drug, merge them with aliases={{{name!r}: {first.drug.stem!r}}}; if not, give one its own "
            "name there."
        )


def describe(drug: DrugName, suffixes: list[str]) -> str:
    """What a source was taken for, in the words of ``check``."""
    name = drug_name(drug.stem)
    if not drug.known:
        name += " (ambiguous drug)" if ambiguity(drug.stem) else " (unknown drug)"
    elif name != drug.stem:
        name += f" ({drug.stem})"
    return f"{name}: {' and '.join(_KINDS[suffix] for suffix in suffixes) or 'unusable'}"


def read_wide(
    frame: dict[Hashable, pd.Series], drugs: dict[Hashable, DrugColumn], assembly: Assembly
) -> dict[Hashable, list[str]]:
    """Feed a wide table's drug columns to ``assembly``. Return what each turned into, if not left as it is."""
    signs = {fold(drug.stem): header for header, (drug, holds) in drugs.items() if holds == "sign"}
    targets: dict[Hashable, list[str]] = {}
    for header, (drug, holds) in drugs.items():
        if holds == "sign":
            continue
        column, target = frame[header], drug.stem + SUFFIXES[holds]
        sign = signs.get(fold(drug.stem)) if holds != "disk" else None
        columns: dict[str, Any]
        if header == target and sign is None and (has_mics if holds == "mic" else has_categories)(column):
            columns = {SUFFIXES[holds]: column}
        else:
            cells = Cells.of(column)
            if sign is not None:
                cells = cells.join(Cells.of(frame[sign]), with_sign)
            columns = dict(assembly.read(header, DrugColumn(drug, holds), cells).columns)
            assembly.names[str(header)] = drug.stem
        assembly.findings.columns[str(header)] = describe(drug, list(columns))
        if sign is not None and "_mic" in columns:
            targets[sign] = []
            assembly.findings.columns[str(sign)] = f"signs for {header}"
        if "_disk" in columns:
            assembly.names[drug.source] = drug.stem
            # Zones are not merged. Their header must say what they are: a filtered 16 and 32 would pass for MICs.
            if holds == "disk" and len(columns) == 1:
                continue
            if holds != "disk" and not assembly.quiet:
                assembly.findings.notes.append(
                    f"The numbers in {header!r} were taken for disk zones, which are not used. If they are "
                    f"MICs, say so with columns={{{header!r}: {drug.stem + '_mic'!r}}}."
                )
        if columns:
            targets[header] = [drug.stem + suffix for suffix in columns]
        for suffix, results in columns.items():
            assembly.add(drug.stem + suffix, header, drug, results)
    return targets
