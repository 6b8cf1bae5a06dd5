"""A result's table and how it was computed, in the reader's language."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.strata import MISSING, label_text
from amrjax.report.notes import Note, Notes
from amrjax.report.numbers import Numbers
from amrjax.report.text import distinct
from amrjax.terminal import visible


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a reader must know about how a table was computed."""

    regimens: Mapping[str, Sequence[str]]  # the drug codes of each regimen as typed
    mass: float  # the interval's probability
    side: str  # "two-sided", "left" or "right"
    method: str  # "calibrated" or "published"
    combine_si: bool
    only_all_tested: bool = False
    pooled: bool = False
    minimum: int = 0  # the fewest tested isolates that get an estimate
    by: Sequence[Hashable] | None = None  # the strata's columns, without an antibiogram's "organism"
    remarks: Sequence[Note | str] = ()  # further sentences for the caption
    notes: Notes = field(default_factory=Notes)  # what is behind the table's ``note`` column

    def regimen_names(self, numbers: Numbers) -> dict[str, str]:
        """Return the full name of each regimen as typed."""
        names = (" + ".join(map(numbers.language.drug, drugs)) for drugs in self.regimens.values())
        return dict(zip(self.regimens, distinct(names), strict=True))

    def counting(self, numbers: Numbers) -> list[str]:
        """Say which results and isolates counted."""
        sentences = [numbers.language.say("i_covered" if self.combine_si else "i_not_covered")]
        if self.only_all_tested:
            sentences.append(numbers.language.say("only_all_tested"))
        return sentences

    def remark_texts(self, numbers: Numbers) -> list[str]:
        return [remark if isinstance(remark, str) else remark.text(numbers) for remark in self.remarks]


@dataclass(frozen=True, eq=False)
class Estimates:
    """A table with one estimate a row, in the column ``measure``, led by the columns of its stratum."""

    table: pd.DataFrame
    measure: str  # "coverage", "susceptible" or "difference"
    context: Context
    numbers: Numbers

    def __post_init__(self) -> None:
        if self.table.empty:
            raise InputError("There is nothing to show: the table has no rows.")

    def say(self, term: str, **values: str) -> str:
        return self.numbers.language.say(term, **values)

    @cached_property
    def by(self) -> list[Hashable]:
        if (by := self.context.by) is not None:
            return [*by, "organism"] if self.measure == "susceptible" else list(by)
        columns = self.table.columns.tolist()
        return columns[: columns.index("first" if self.measure == "difference" else "regimen")]

    @cached_property
    def stratum(self) -> np.ndarray:
        """Each row's stratum, numbered in order of appearance."""
        return row_codes(self.table, self.by)

    @cached_property
    def firsts(self) -> pd.DataFrame:
        """The first row of each stratum."""
        return self.table.iloc[np.unique(self.stratum, return_index=True)[1]]

    @cached_property
    def labels(self) -> list[list[str]]:
        """The text of each stratum, for each of the ``by`` columns."""
        missing = self.say("missing")
        columns = (map(label_text, self.firsts[name].tolist()) for name in self.by)
        return [[missing if text == MISSING else visible(text) for text in column] for column in columns]

    @cached_property
    def strata(self) -> list[str]:
        """Each stratum's labels as one text."""
        return distinct(map(", ".join, zip(*self.labels, strict=True))) if self.by else [""]

    @cached_property
    def _regimens(self) -> tuple[np.ndarray, list[str]]:
        names = self.context.regimen_names(self.numbers)
        if self.measure == "difference":
            pairs = zip(self.table["first"], self.table["second"], strict=True)
            texts = [self.say("versus", first=names[first], second=names[second]) for first, second in pairs]
        else:
            texts = [names[each] for each in self.table["regimen"].tolist()]
        codes, found = pd.factorize(np.array(texts, object))
        return codes, list(found)

    @property
    def regimen(self) -> np.ndarray:
        """Each row's regimen, or pair of them, numbered in order of appearance."""
        return self._regimens[0]

    @property
    def regimens(self) -> list[str]:
        return self._regimens[1]

    @cached_property
    def values(self) -> np.ndarray:
        """``[3, rows]``: the estimates, and the lower and upper ends. All are NaN where it is withheld."""
        values = self.table[[self.measure, "lower", "upper"]].to_numpy(float, na_value=np.nan).T
        return np.where(np.isnan(values[0]), np.nan, values)

    @property
    def informative(self) -> np.ndarray:
        """`values` without the open end of a one-sided interval, which is only the end of the scale."""
        return self.values[{"left": [0, 1], "right": [0, 2]}.get(self.context.side, [0, 1, 2])]

    @cached_property
    def notes(self) -> list[str]:
        """Each row's notes, in the reader's language."""
        return self.context.notes.translate(self.table["note"].fillna("").tolist(), self.numbers)

    def footnotes(self, *, marked: bool = True) -> tuple[list[str], list[str]]:
        """Return each row's marks, and the lines for a plot."""
        english = self.table["note"].fillna("").tolist()
        return self.context.notes.footnotes(english, self.numbers, marked=marked)

    def texts(self) -> list[str]:
        """Spell each estimate with its interval."""
        spell = self.numbers.difference if self.measure == "difference" else self.numbers.interval
        return [spell(*each) for each in self.values.T.tolist()]

    def grid(self, values: Sequence[object] | np.ndarray, absent: object) -> np.ndarray:
        """Arrange one value a row as ``[strata, regimens]``."""
        kind = object if isinstance(absent, str) else float
        grid = np.full((len(self.firsts), len(self.regimens)), absent, kind)
        grid[self.stratum, self.regimen] = values
        return grid

    def caption(self, *, interval: bool = True) -> str:
        """Say what the numbers are, and what counted as covered."""
        context, numbers, say = self.context, self.numbers, self.say
        sentences = []
        if interval:
            kind = "confidence" if self.measure == "susceptible" else "credible"
            sentences.append(say(kind, what=say(self.measure), mass=f"{numbers.exact(context.mass)}%"))
            if context.side != "two-sided":
                sentences.append(say(f"side_{context.side}"))
            if self.measure == "susceptible":
                sentences.append(say("n_tested"))
        if context.minimum > 1:
            sentences.append(say("minimum", n=numbers.count(context.minimum)))
        sentences += [say(context.method), *context.counting(numbers)]
        if context.pooled:
            sentences.append(say("pooled"))
        return " ".join([*sentences, *context.remark_texts(numbers)])


def row_codes(table: pd.DataFrame, columns: Sequence[Hashable]) -> np.ndarray:
    """Number the distinct rows of ``columns`` in order of appearance. Missing is a label like any other."""
    codes = np.zeros(len(table), np.intp)
    for name in columns:
        own, labels = pd.factorize(table[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(labels) + own)[0]
    return codes
