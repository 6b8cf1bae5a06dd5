"""Shares and their intervals as text."""

import math
from dataclasses import dataclass

import pandas as pd

from amrjax.options import whole_number
from amrjax.reference import Language, find_language

SHARES = ("joint_upper", "mdr", "mdr_excess")  # of the mixture; its other parameters are correlations


@dataclass(frozen=True)
class Numbers:
    """Spells shares as percentages, and never rounds a doubt into the certainty of 0% or 100%."""

    language: Language
    digits: int

    def decimal(self, value: float, spec: str) -> str:
        """Format a number, with the language's decimal mark."""
        return format(value, spec).replace(".", self.language.texts["decimal_mark"])

    def _fixed(self, share: float, sign: str = "") -> str:
        return self.decimal(100 * share, f"{sign}.{self.digits}f")

    @property
    def _step(self) -> float:
        return 10.0 ** -(self.digits + 2)

    def exact(self, share: float) -> str:
        """Spell a setting, such as 0.975, as a percentage without its sign or spare zeros."""
        return self.decimal(100 * share, ".10g")

    def count(self, n: int) -> str:
        """Group thousands by a space where a comma would read as the decimal mark."""
        return f"{n:,.0f}".replace(",", "," if self.language.texts["decimal_mark"] == "." else "\xa0")

    def percent(self, share: float, *, simulated: bool = False) -> str:
        """Spell ``76.8%``. A ``simulated`` probability of 0 or 1 only means that no draw disagreed."""
        if pd.isna(share):
            return self.language.say("no_estimate")
        rounded = round(100 * share, self.digits)
        if rounded >= 100 and (share < 1 or simulated):
            return f">{self._fixed(1 - self._step)}%"
        if rounded <= 0 and (share > 0 or simulated):
            return f"<{self._fixed(self._step)}%"
        return f"{self._fixed(abs(share))}%"

    def probability(self, value: float) -> str:
        """Spell ``93%``. It was counted from draws, and so is never certain."""
        return Numbers(self.language, 0).percent(value, simulated=True)

    def bounds(self, lower: float, upper: float) -> str:
        """Spell ``74.7-79.0%``. An end that is nearly 0% or 100% rounds outwards."""
        return f"{self._fixed(min(abs(lower), 1 - self._step))}-{self._fixed(max(upper, self._step))}%"

    def interval(self, share: float, lower: float, upper: float) -> str:
        """Spell ``76.8% (74.7-79.0%)``."""
        known = not (pd.isna(share) or pd.isna(lower) or pd.isna(upper))
        return f"{self.percent(share)} ({self.bounds(lower, upper)})" if known else self.percent(share)

    def points(self, difference: float) -> str:
        """Spell percentage points as ``+3.2``. A value that rounds to zero keeps its sign."""
        if math.isnan(difference):
            return self.language.say("no_estimate")
        return self._fixed(difference, "+") if difference else self._fixed(0)

    def span(self, lower: float, upper: float) -> str:
        """Spell ``-1.0 to +7.4``, or nothing where the ends are withheld."""
        if math.isnan(lower + upper):
            return ""
        return self.language.say("from_to", low=self.points(lower), high=self.points(upper))

    def difference(self, difference: float, lower: float, upper: float) -> str:
        """Spell ``+3.2 (-1.0 to +7.4)``."""
        if math.isnan(difference + lower + upper):
            return self.language.say("no_estimate")
        return f"{self.points(difference)} ({self.span(lower, upper)})"


def numbers_in(language: str, digits: int = 1) -> Numbers:
    return Numbers(find_language(language), whole_number("digits", digits, 0, 6))


def correlation(value: float) -> str:
    """Spell two decimals, without rounding to a perfect correlation."""
    return f"{'<-' if value < 0 else '>'}0.99" if abs(value) >= 0.995 else f"{value:z.2f}"
