"""Tell what a column holds from a sample of its cells, where its header does not say."""

import pandas as pd

from amrjax.isolates.io.cells import Cells
from amrjax.isolates.names import drug_code, organism_name
from amrjax.isolates.values import Value, understand
from amrjax.reference import UNKNOWN_ORGANISM

Sample = list[tuple[str, int]]

_SAMPLE = 256


def sample_of(column: pd.Series) -> Sample:
    """The texts in a spread of rows, or in all where those are nearly empty, with their counts."""
    if column.dtype.kind in "biufmM":
        return []
    for part in (column.iloc[:: len(column) // _SAMPLE + 1], column):
        cells = Cells.of(part)
        held = [(t, n) for t, n in zip(cells.texts, cells.counts.tolist(), strict=True) if n and t]
        if sum(count for _, count in held) >= 20 or len(part) == len(column):
            break
    return sorted(held, key=lambda pair: -pair[1])[:_SAMPLE]


def _share(sample: Sample, passing: list[bool]) -> float:
    total = sum(count for _, count in sample)
    return sum(count for (_, count), ok in zip(sample, passing, strict=True) if ok) / total if total else 0


def holds_results(sample: Sample) -> bool:
    """Whether a column that names no known drug holds results all the same."""
    sample = [(text, count) for text, count in sample if understand(text) != Value()]
    values = [understand(text) or Value() for text, _ in sample]
    if _share(sample, [value.category is not None for value in values]) >= 0.8:
        return any(value.category in ("S", "R") for value in values)
    # Ages and counts are censored too, but they do not double.
    doubling = [n is not None and (n < 1 or int(n).bit_count() == 1) for _, n, _, _ in values]
    return any(value.sign for value in values) and _share(sample, doubling) >= 0.9 and len(sample) > 2


def holds_organisms(sample: Sample) -> bool:
    """Whether a column mostly names species."""
    # Short codes match by chance, so only written-out names count.
    names = [organism_name(text) if len(text) > 5 else None for text, _ in sample]
    return (
        _share(sample, [name is not None and " " in name and name != UNKNOWN_ORGANISM for name in names])
        > 0.5
    )


def holds_drugs(sample: Sample) -> bool:
    """Whether a column mostly names drugs."""
    return _share(sample, [drug_code(text) is not None for text, _ in sample]) > 0.5
