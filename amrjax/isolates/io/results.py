"""One source of results for one drug, to its categories, MICs and zones."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from amrjax.errors import Finding
from amrjax.isolates.io.cells import Cells
from amrjax.isolates.table import CATEGORY_DTYPE, mic_dtype, too_many
from amrjax.isolates.values import Value, fold, on_strip, sign_of, understand

SUFFIXES = {"result": "", "mic": "_mic", "disk": "_disk"}

# Whole numbers in the range of zones that are also steps of a doubling series of MICs.
_OTHER_SERIES = (10, 20, 25, 40, 50)


@dataclass
class Reading:
    """The columns that a source gives, by suffix, or why it gives none; and its unreadable texts."""

    columns: dict[str, pd.Categorical] = field(default_factory=dict)
    unreadable: list[int] = field(default_factory=list)
    problem: Finding | None = None


def with_sign(value: str, sign: str) -> str:
    """A value with the sign from its own column. A sign that is not one makes it unreadable."""
    said = understand(value)
    if said is None or said.number is None or understand(sign) == Value() or sign_of(sign) == said.sign:
        return value
    return value if sign_of(sign) == "" else f"{sign} {value}"


def _may_be_zone(value: Value) -> bool:
    return (
        not value.unit and value.number is not None and value.number.is_integer() and 6 <= value.number <= 60
    )


def _find_zones(values: list[Value | None], cells: Cells) -> tuple[list[int], list[int], bool]:
    """Sort out unlabelled numbers: the zones, those that are no MIC, and whether both kinds abound."""
    numbers = {at: v for at, v in enumerate(values) if v and v.number is not None and v.unit != "mm"}
    either = {at: int(v.number or 0) for at, v in numbers.items() if _may_be_zone(v)}
    off_panel = {at: size for at, size in either.items() if size.bit_count() > 1 and cells.counts[at]}
    if not off_panel:
        return [], [], False
    no_mic = [at for at, size in off_panel.items() if not on_strip(size) and size not in _OTHER_SERIES]
    # No zone is under 6 mm, and none is censored from below except at the disk's edge.
    only_mic = [at for at, v in numbers.items() if at not in either or (v.sign == "<=" and either[at] > 6)]
    if not cells.counts[only_mic].any():
        return list(either), [], False
    return [], no_mic, bool(cells.counts[no_mic].sum() > max(1, cells.counts[list(numbers)].sum() / 10))


def _understood(cells: Cells, holds: str, meanings: dict[str, str]) -> list[Value | None]:
    values = [understand(text) for text in cells.texts]
    if any(value and value.number for value in values):
        # A categorical may still list values whose rows are gone.
        values = [value if count else Value() for value, count in zip(values, cells.counts, strict=True)]
    for at, text in enumerate(cells.texts if meanings else ()):
        if fold(text) in meanings:
            meant, said = understand(meanings[fold(text)]), values[at]
            # An alias such as 1 -> S is for coded categories, and must not reach measurements.
            if not (holds != "result" and said and said.number and meant and meant.category):
                values[at] = meant
    return values


def _looks_coded(values: list[Value | None], cells: Cells) -> bool:
    unread = {text for text, value in zip(cells.texts, values, strict=True) if value is None or value.number}
    return unread in ({"0", "1"}, {"0", "1", "2"}, {"1", "2", "3"}) and cells.counts[:-1].sum() >= 10


def read_results(cells: Cells, holds: str, meanings: dict[str, str], *, strict: bool = False) -> Reading:
    """Parse a column that ``holds`` any result, or whose numbers are said to be MICs or disk zones.

    With ``strict``, one unreadable cell makes the column unusable.
    """
    values = _understood(cells, holds, meanings)
    problem = None
    zones: list[int] = []
    if holds == "disk":
        zones = [at for at, v in enumerate(values) if v and v.number is not None and not v.unit]
    elif holds == "result":
        zones, no_mic, mixed = _find_zones(values, cells)
        values = [None if at in no_mic else value for at, value in enumerate(values)]
        if mixed:
            problem = Finding("its numbers look like a mixture of MICs and disk zones")
        elif _looks_coded(values, cells):
            problem = Finding("its numbers look like codes, not MICs")
    for at in zones:
        values[at] = (values[at] or Value())._replace(unit="mm")
    if zones:
        # Laboratories write 0 for no zone.
        values = [
            Value(None, 0, "", "mm") if t == "0" else v for t, v in zip(cells.texts, values, strict=True)
        ]
    if any(value and value.category for value in values):
        # Categories for some rows and bare zones for the rest would be a biased sample.
        values = [None if v and v.unit == "mm" and not v.category else v for v in values]

    unreadable = [at for at, value in enumerate(values) if value is None and cells.counts[at]]
    if unreadable and not problem:
        bad = cells.counts[unreadable].sum()
        filled = cells.counts[[value != Value() for value in values]].sum()
        if strict or bad > filled / 2 or too_many(bad, filled):
            commonest = sorted(unreadable, key=lambda at: -cells.counts[at])
            examples = [cells.texts[at] for at in commonest]
            problem = Finding(
                "{bad:,} of its {n:,} values are neither S/I/R nor MICs: {examples}",
                bad=bad,
                n=filled,
                examples=examples,
            )
    if problem:
        return Reading({}, unreadable, problem)
    return Reading(_columns(cells, [value or Value() for value in values], holds), unreadable)


def _columns(cells: Cells, values: list[Value], holds: str) -> dict[str, pd.Categorical]:
    mics = [v.label if v.number is not None and v.unit != "mm" else None for v in values]
    zones = [v.label if v.unit == "mm" else None for v in values]
    categories = [value.category for value in values]
    # An empty column still stands for a drug that was never tested.
    empty = None if any(mics) or any(zones) or any(categories) else holds
    columns = {}
    if any(categories) or empty == "result":
        columns[""] = cells.relabel(categories, CATEGORY_DTYPE)
    if any(mics) or empty == "mic":
        columns["_mic"] = cells.relabel(mics, mic_dtype(set(filter(None, mics))))
    if any(zones) or empty == "disk":
        columns["_disk"] = cells.relabel(zones, pd.CategoricalDtype(sorted(set(filter(None, zones)))))
    return columns


def most_resistant(
    parts: list[tuple[pd.Categorical, np.ndarray | None]], size: int
) -> tuple[pd.Categorical, int]:
    """Merge repeated tests into the most resistant result per isolate, and count isolates where they differ.

    Each part is some results and the isolate that each belongs to, or None if it has one per isolate.
    """
    dtype = parts[0][0].dtype
    if dtype.ordered and dtype != CATEGORY_DTYPE:
        dtype = mic_dtype({label for part, _ in parts for label in part.categories})
    kind = np.min_scalar_type(-len(dtype.categories) - 1)
    highest = np.full(size, -1, kind)
    tests = []
    for part, owners in parts:
        codes = part.set_categories(dtype.categories).codes.astype(kind)
        rows = np.flatnonzero(codes >= 0)
        tests.append((rows if owners is None else owners[rows], codes[rows]))
        np.maximum.at(highest, *tests[-1])
    differing = np.unique(np.concatenate([owners[codes != highest[owners]] for owners, codes in tests]))
    return pd.Categorical.from_codes(highest, dtype=dtype, validate=False), len(differing)
