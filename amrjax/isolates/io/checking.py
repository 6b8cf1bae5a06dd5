"""The report behind ``amrjax check``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from amrjax.errors import counted
from amrjax.isolates.drugs import category_drugs, mic_drugs
from amrjax.isolates.io.files import Source
from amrjax.isolates.io.findings import Unknown
from amrjax.isolates.io.reading import examine, no_drugs
from amrjax.reference import drug_name

_OUTCOMES = {
    "value": "Values not understood, which became missing",
    "refused": "Values not understood, in columns that cannot be used",
    "organism": "Organisms not recognised, kept under their own names",
    "drug": "Drugs not recognised, kept under their own names",
}


@dataclass(frozen=True, repr=False, eq=False)
class CheckReport:
    """What `read` makes of a source. Print it.

    Attributes
    ----------
    layout : str
    rows, isolates : int
        Rows of data in the source, and isolates made of them.
    columns : dict
        What each column of the source was taken for.
    drugs : DataFrame
        For each usable drug, its name and its numbers of categories and MICs.
    organisms : DataFrame
        Each spelling in the source, the organism it was taken for, and its number of rows.
    not_understood : DataFrame
        Each value or name that was not understood: ``kind``, ``column``, ``value``, ``count``, where it
        occurs ``first``, and ``advice``.
    notes : tuple of str
    """

    layout: str
    rows: int
    isolates: int
    columns: Mapping[str, str]
    drugs: pd.DataFrame
    organisms: pd.DataFrame
    not_understood: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        sections = {
            "Columns": _aligned(list(self.columns.items())),
            "Results": _aligned(
                [tuple(self.drugs.columns), *self.drugs.to_numpy()] if len(self.drugs) else []
            ),
            "Organisms": _aligned(
                [(n, name, f"from {text!r}" * (text != name)) for text, name, n in self.organisms.to_numpy()]
            ),
        }
        for kind, title in _OUTCOMES.items():
            rows = self.not_understood[self.not_understood["kind"] == kind].to_numpy()
            sections[title] = _aligned(
                [
                    (n, repr(value), f"in {column}", first and f"first at {first}", advice)
                    for _, column, value, n, first, advice in rows
                ]
            )
        sections["Notes"] = [f"  {note}" for note in self.notes]
        blocks = [
            f"{counted(self.isolates, 'isolate')} from {counted(self.rows, 'row')} (layout: {self.layout})"
        ]
        blocks += ["\n".join([title, *lines]) for title, lines in sections.items() if lines]
        if len(self.not_understood):
            blocks.append("Say what a name or value means with --alias 'NAME=MEANING' (aliases= in Python).")
        elif not self.notes:
            blocks.append("Everything was understood.")
        return "\n\n".join(blocks)


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    columns = []
    for cells in zip(*rows, strict=True):
        texts = [cell if isinstance(cell, str) else f"{cell:,}" for cell in cells]
        pad = str.ljust if isinstance(cells[-1], str) else str.rjust
        width = min(60, max(map(len, texts)))
        columns.append([pad(text, width) for text in texts])
    return ["  " + "  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def check(
    source: Source,
    *,
    columns: Mapping[str, str] | None = None,
    aliases: Mapping[str, str | None] | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
) -> CheckReport:
    """Report what each column of a source is taken for, and each value or name that is not understood.

    Takes the arguments of `read`. It gives no warning, and reports on a table with no drug column too.

    Examples
    --------
    >>> print(check(pd.DataFrame({"Pathogen": "eco", "Cipro": ["S", "R", "S", "see note"]})))
    4 isolates from 4 rows (layout: general, wide)
    <BLANKLINE>
    Columns
      Pathogen  organism
      Cipro     Ciprofloxacin (CIP): S/I/R
    ...
    Values not understood, which became missing
      1  'see note'  in Cipro  first at index 3
    ...
    """
    table, findings = examine(source, columns, aliases, dayfirst, sheet)
    drugs = [
        (
            stem,
            drug_name(stem),
            *(table[name].count() if name in table else 0 for name in (stem, f"{stem}_mic")),
        )
        for stem in dict.fromkeys(category_drugs(table) + mic_drugs(table))
    ]
    notes = (
        [*map(str, findings.notes)]
        + findings.remarks
        + ([] if findings.has_results else [no_drugs(table, findings)])
    )
    organisms = sorted(findings.organisms(), key=lambda each: (-each[2], each[0]))
    return CheckReport(
        layout=findings.layout,
        rows=findings.rows,
        isolates=len(table),
        columns=findings.columns,
        drugs=pd.DataFrame(drugs, columns=["drug", "name", "S/I/R", "MICs"]),
        organisms=pd.DataFrame(organisms, columns=["spelling", "organism", "rows"]),
        not_understood=pd.DataFrame(findings.not_understood(names=True), columns=Unknown._fields).astype(
            {"first": str}
        ),
        notes=tuple(notes),
    )
