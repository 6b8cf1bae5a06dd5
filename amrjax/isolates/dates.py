"""Specimen dates in any common spelling. Day-first or month-first is never guessed."""

import re
from collections.abc import Collection
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrjax.isolates.distinct import Distinct, text_series
from amrjax.isolates.values import fold, is_blank

_MONTHS = (
    "jan|ene|gen", "feb|fev", "mar|mrz|mrt|maa", "apr|avr|abr", "may|mai|mei|mag", "jun|juin|giu",
    "jul|juil|lug", "aug|aou|ago", "sep|set", "oct|okt|out|ott", "nov", "dec|dez|dic",
)  # fmt: skip
_TIME = (
    r"(?is)^(?P<day>.*?)(?:[T ,_:]+(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
_ISO = re.compile("([0-9]{4})-([0-9]{2})-([0-9]{2})")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}


class Dates(NamedTuple):
    """The parsed column, or None and the reason; and the positions in ``texts`` that are not dates."""

    values: np.ndarray | None
    problem: str = ""
    unreadable: tuple[int, ...] = ()
    ambiguous: bool = False  # whether the user can settle the problem by naming the order
    misfit: bool = False  # whether some dates cannot be in the order that the user named


def _date(year: str, month: str | int, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2 or len(str(month)) > 2:
        return None
    full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
    try:
        return date(full, int(month), int(day)) if 1901 <= full < 2260 else None
    except ValueError:
        return None


@lru_cache(maxsize=1 << 16)
def _readings(text: str) -> dict[str, date | None]:
    """The date that ``text`` is under each order of day, month and year."""
    if iso := _ISO.fullmatch(text):
        return dict.fromkeys(_ORDERS, _date(*iso.groups()))
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b", "", _WEEKDAY.sub("", fold(text)))
    numbers, words = re.findall("[0-9]+", text), re.findall("[a-z]+", text)
    only = None
    if re.fullmatch(r"[3-5][0-9]{4}([.,][0-9]+)?", text):
        only = date(1899, 12, 30) + timedelta(int(numbers[0]))  # a spreadsheet's serial number
    elif re.fullmatch("[0-9]{8}", text):
        only = _date(text[:4], text[4:6], text[6:])
    elif len(words) == 1 and len(numbers) == 2:
        month = next((number for number, names in enumerate(_MONTHS, 1) if re.match(names, words[0])), 0)
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        only = _date(year, month, day)
    elif not words and len(numbers) == 3:
        if len(numbers[0]) != 4:
            days = {name: _date(*(numbers[i] for i in order)) for name, order in _ORDERS.items()}
            return days if len(numbers[0]) == 2 else days | {"year-first": None}
        only = _date(*numbers)
    return dict.fromkeys(_ORDERS, only)


def _may_be_year_first(texts: Collection[str]) -> bool:
    """Whether dates may be like 24-03-25. With other marks, only if the first number varies less."""
    if any("-" in text for text in texts):
        return True
    fields = [re.findall("[0-9]+", text) for text in texts]
    return len({each[0] for each in fields}) < len({each[2] for each in fields})


def _choose(texts: list[str], dayfirst: bool | None) -> list[date | None] | Dates:
    """The days that ``texts`` stand for, or the reason why that cannot be told."""
    readings = {text: _readings(text) for text in texts}
    if any(re.fullmatch("[0-9]{6}", text) for text in texts):
        # Beside 150124, five digits have lost a zero, and are no serial number.
        readings |= {text: dict.fromkeys(_ORDERS) for text in texts if re.fullmatch("[0-9]{5}", text)}
    doubtful = {text: days for text, days in readings.items() if len(set(days.values())) > 1}
    misfits = {order: [text for text, days in doubtful.items() if not days[order]] for order in _ORDERS}
    if not _may_be_year_first(doubtful):
        # A date that only that order explains is then no date at all.
        doubtful = {text: days for text, days in doubtful.items() if days["day-first"] or days["month-first"]}
        misfits = {
            order: [text for text in misfits[order] if text in doubtful] for order in list(_ORDERS)[:2]
        }
    fitting = [order for order in misfits if not misfits[order]]
    if not fitting:
        return Dates(
            None,
            f"its dates are not in one order: {misfits['day-first'][0]!r} cannot be day-first, and "
            f"{misfits['month-first'][0]!r} cannot be month-first. Correct the source",
            misfit=dayfirst is not None,
        )
    if dayfirst is not None:
        asked = "day-first" if dayfirst else "month-first"
        if not (fitting := [order for order in fitting if (order == "day-first") == dayfirst][:1]):
            return Dates(
                None,
                f"dates such as {misfits[asked][0]!r} cannot be {asked}. Leave out dayfirst={dayfirst}",
                misfit=True,
            )
    for text, days in doubtful.items():
        if len({days[order] for order in fitting}) > 1:
            return Dates(
                None,
                f"dates such as {text!r} could be {' or '.join(fitting)}. Say which, with "
                "dayfirst=True or dayfirst=False, or write them as YYYY-MM-DD",
                ambiguous=True,
            )
    chosen = [days[fitting[0]] for days in readings.values()]
    # A spreadsheet set to the other order converts, wrongly, just those dates whose day could be a month.
    converted = [day.day for text, day in zip(texts, chosen, strict=True) if day and _ISO.fullmatch(text)]
    fits_both = any(days["day-first"] and days["month-first"] for days in doubtful.values())
    if min(len(converted), len(doubtful)) >= 10 and max(converted) <= 12 and not fits_both:
        return Dates(
            None,
            f"dates such as {next(iter(doubtful))!r} are text and only those up to the 12th are YYYY-MM-DD, "
            "so a spreadsheet has probably swapped their day and month. Export them again",
        )
    return chosen


def _numbers(texts: pd.Series) -> np.ndarray:
    """Convert each distinct text once. An empty one is 0."""
    codes, spelled = pd.factorize(texts)
    return np.array([float(text or 0) for text in spelled.tolist()])[codes]


def parse_dates(cells: Distinct, dayfirst: bool | None = None) -> Dates:
    """Parse a column of dates. Times of day are kept as written, without their zone."""
    parts = text_series(cells.texts).str.extract(_TIME).fillna("")
    day_of, spelled = pd.factorize(parts["day"])
    texts = spelled.tolist()
    days = _choose(texts, dayfirst)
    if isinstance(days, Dates):
        return days
    blank = np.array([day is None and is_blank(text) for day, text in zip(days, texts, strict=True)])[day_of]
    values = pd.to_datetime(days).as_unit("us").to_numpy()[day_of]
    unreadable = np.flatnonzero(np.isnat(values) & ~blank)
    if unreadable.size:
        unreadable = unreadable[cells.counts[unreadable] > 0]
        if cells.counts[unreadable].sum() > cells.counts[~np.isnat(values)].sum():
            example = cells.texts[unreadable[0]]
            return Dates(None, f"values such as {example!r} are not whole dates. Write them as YYYY-MM-DD")
    hours, minutes, seconds = (_numbers(parts[name]) for name in "hms")
    half = parts["half"].str.lower()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm").to_numpy(bool))
    clock = np.minimum(hours * 3600 + minutes * 60 + seconds, 86399.999999)
    values = values + np.round(clock * 1e6).astype("timedelta64[us]")
    return Dates(cells.spread(values), unreadable=tuple(unreadable.tolist()))
