"""Gather every source of results into the drug columns of the canonical table."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import Finding, InputError, Name, counted
from amrjax.isolates.io.cells import Cells
from amrjax.isolates.io.findings import Findings, Unknown
from amrjax.isolates.io.plan import DrugColumn
from amrjax.isolates.io.results import (
    SUFFIXES,
    Reading,
    most_resistant,
    read_results,
)
from amrjax.isolates.io.sheets import Sheet
from amrjax.isolates.names import DrugName, ambiguity, drug_advice
from amrjax.isolates.table import Memo
from amrjax.isolates.values import plain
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
    names: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    _parts: dict[str, list[_Part]] = field(default_factory=lambda: defaultdict(list))
    _raw: dict[str, tuple[pd.Categorical, np.ndarray]] = field(default_factory=dict)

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
            mic = "mic" if rows is not None else f"{drug.stem}_mic"
            refusal = Finding(
                "Column {label!r} cannot be used: {problem}. Say what each value means with "
                "aliases={{{example}: ...}} (--alias {alias}): S, I, R, an MIC, or NT for "
                "untested. If its numbers are MICs, say so with columns={{{header!r}: {mic!r}}}.",
                label=Name(label),
                problem=reading.problem,
                example=example,
                alias=f"{example}=...",
                header=Name(header),
                mic=Name(mic),
            )
            self.unusable[target] = str(refusal)
            if not self.findings.read_before:
                self.findings.notes.append(refusal)
        place = self.sheet.place if rows is None else lambda at: self.sheet.place(rows[at])
        kind = "refused" if reading.problem else "value"
        self.findings.unreadable(kind, label, cells, reading.unreadable, place)
        self.remember(drug.source, drug.stem)
        return reading

    def remember(self, name: str, stem: str) -> None:
        """Let the user go on calling a drug by ``name``."""
        if name not in (stem + suffix for suffix in SUFFIXES.values()):
            self.names[name] = stem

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
        self.findings.unknown_names.append(lambda: self._unknown_drugs(columns))
        for target, raw in self._raw.items():
            name = f"{target} (unreadable)" if target in columns else target
            columns[name] = most_resistant([raw], size)[0]
        if listed := [
            Finding("{drug} ({n})", drug=Name(target), n=counted(count, "isolate"))
            for target, count in differing.items()
            if count
        ]:
            self.findings.notes.append(
                Finding("Repeated tests differ, and the most resistant was kept: {drugs}.", drugs=listed)
            )
        return columns

    def _unknown_drugs(self, columns: dict[str, Any]) -> list[Unknown]:
        found = {}
        for target, (first, *_) in self._parts.items():
            stem = first.drug.stem
            if not first.drug.known and stem not in found:
                count = int(pd.notna(columns[target]).sum())
                found[stem] = Unknown("drug", str(first.header), stem, count, "", drug_advice(stem))
        return list(found.values())


def _refuse_unasked_merge(target: str, parts: list[_Part]) -> None:
    unasked = list({plain(part.drug.source): part for part in parts if not part.drug.aliased}.values())
    for other in unasked[1:]:
        first = unasked[0]
        if first.owners is None and pd.Categorical(first.results).equals(pd.Categorical(other.results)):
            continue
        name = other.drug.source
        raise InputError(
            f"{first.drug.source!r} and {name!r} both read as {drug_name(first.drug.stem)} ({target}). "
            f"If they are one drug, merge them with aliases={{{name!r}: {first.drug.stem!r}}}; if not, "
            "say there what each is."
        )


def describe(drug: DrugName, suffixes: Collection[str]) -> str:
    """What a source was taken for, in the words of ``check``."""
    name = drug_name(drug.stem)
    if not drug.known:
        name += " (ambiguous drug)" if ambiguity(drug.stem) else " (unknown drug)"
    elif name != drug.stem:
        name += f" ({drug.stem})"
    return f"{name}: {', '.join(kind for suffix, kind in _KINDS.items() if suffix in suffixes) or 'unusable'}"
