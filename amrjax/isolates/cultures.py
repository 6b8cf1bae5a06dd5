"""Which isolates come from one patient, one type of specimen, and one culture."""

import re
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from amrjax.isolates.distinct import distinct, factorize, identifiers, pair_keys, stable_order
from amrjax.isolates.values import is_blank, plain

Table: TypeAlias = pd.DataFrame | dict[Hashable, pd.Series]

REPEAT_DAYS = 30  # an organism that a patient grows again sooner looks like a repeat
# More isolates than these, on one day or in all, mean that a patient's identifier is a placeholder.
MOST_IN_A_CULTURE, MOST_FROM_A_PATIENT = 8, 40
_FEW_HOSPITALS = 20
_NAMES_A_DAY = re.compile(r"\w+\W+\w+\W+\w+|\d{5}")

_SPECIMEN_TYPE = re.compile(
    r"(specimen|spec|sample|culture)type(desc|description|name)?|spctype|typeof(specimen|sample)|tipo(de)?muestra"
)
# These may hold a number instead.
_SPECIMEN = re.compile(
    r"(spec(imen)?|sample|isolation|culture)(source|site|description|category|name|group|class|code)?"
    r"|bodysite|source|materiaal|materiale?|muestra|prelevement"
)
_HOSPITAL = re.compile(
    r"(hospital|institution|facility|cent(re|er))(name|code|id)?|lab(oratory)?(name|code)?|site"
)


def describes_culture(header: Hashable) -> bool:
    """Whether a column of this name may say where, or from what specimen, an isolate was grown."""
    return any(pattern.fullmatch(plain(str(header))) for pattern in (_SPECIMEN_TYPE, _SPECIMEN, _HOSPITAL))


def _labels(column: pd.Series) -> tuple[np.ndarray, bool]:
    """Return a code per row, whatever its case and punctuation, and whether the labels are mostly words."""
    cells = distinct(column)
    labels = np.array(["" if is_blank(text) else plain(text) for text in cells.texts], object)
    numbered = np.array([re.search(r"\d", label) is not None for label in labels])
    words = 2 * cells.counts[numbered].sum() <= cells.counts[labels != ""].sum()
    return cells.spread(pd.factorize(labels)[0]), words


def specimen_types(table: Table) -> dict[Hashable, np.ndarray]:
    """Return the codes of the columns that hold the type of specimen. Joined files may have several."""
    certain = [name for name in table if _SPECIMEN_TYPE.fullmatch(plain(str(name)))]
    possible = [name for name in table if _SPECIMEN.fullmatch(plain(str(name)))]
    found = {}
    for name in certain or possible:
        # A few rows tell numbers from types, and spare reading millions of the former.
        if certain or _labels(table[name].iloc[:: len(table[name]) // 1000 + 1])[1]:
            found[name] = _labels(table[name])[0]
    return found


def hospitals(table: Table) -> dict[Hashable, np.ndarray]:
    """Return the codes of the columns that name a hospital or laboratory."""
    found = {name: factorize(table[name])[0] for name in table if _HOSPITAL.fullmatch(plain(str(name)))}
    # A column such as "lab" may number the isolates instead.
    return {name: codes for name, codes in found.items() if codes.max() < max(_FEW_HOSPITALS, len(codes) / 2)}


def calendar_days(dates: pd.Series) -> np.ndarray:
    """Return each date's day, as written."""
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy().astype("datetime64[D]")


class Cultures(NamedTuple):
    """Arrays by isolate."""

    shared: np.ndarray | None  # the number of a culture that grew several isolates, else -1; None if none did
    repeats: np.ndarray  # the rows whose patient grew the same organism shortly before


def find_cultures(table: pd.DataFrame, stratum: np.ndarray, *, merge: bool) -> Cultures:
    """Match each stratum's isolates by patient, hospital and specimen. To ``merge`` is to find cultures."""
    rows, person = _seen_again(table, stratum, exact=merge)
    if not len(rows):
        return Cultures(None, rows)
    day, is_calendar = np.zeros(len(rows), np.int64), "date" in table and table["date"].dtype.kind == "M"
    if is_calendar:
        days = calendar_days(table["date"].iloc[rows])
        rows, person, day = (each[~np.isnat(days)] for each in (rows, person, days.view(np.int64)))
    elif "date" in table:  # dates that could not be parsed still tell one day from another
        day, cells = identifiers(table["date"].iloc[rows], exact=False), distinct(table["date"].iloc[rows])
        # A year or a month does not say what grew together.
        merge &= bool(cells.spread([_NAMES_A_DAY.search(text) is not None for text in cells.texts]).any())
        rows, person, day = (each[day >= 0] for each in (rows, person, day * REPEAT_DAYS))
    if not len(rows):
        return Cultures(None, rows)
    day = day - day.min()
    span = int(day.max()) + REPEAT_DAYS
    order = stable_order(person * span + day)
    rows, day, new_person = rows[order], day[order], np.diff(person[order], prepend=-1) != 0
    person, shared, merged = new_person.cumsum(), None, np.zeros(len(rows), bool)
    if merge:
        culture = (new_person | (np.diff(day, prepend=-1) != 0)).cumsum()
        size = np.bincount(culture)[culture]
        one_patient = (size <= MOST_IN_A_CULTURE) & (np.bincount(person)[person] <= MOST_FROM_A_PATIENT)
        if (merged := (size > 1) & one_patient).any():
            shared = np.full(len(table), -1, np.int32)
            shared[rows[merged]] = culture[merged]
    organisms = table["organism"].array
    keys = (person * len(organisms.categories) + organisms.codes[rows]) * span + day
    order = stable_order(keys)
    gap = np.diff(keys[order])
    return Cultures(shared, rows[order[1:][(gap < REPEAT_DAYS) & ((gap > 0) | ~merged[order[1:]])]])


def _seen_again(table: pd.DataFrame, stratum: np.ndarray, *, exact: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of patients who have several, and a number for each patient, place and specimen."""
    if "patient" not in table:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    patient = identifiers(table["patient"], exact=exact)
    rows = np.flatnonzero((patient >= 0) & (np.bincount(patient + 1)[patient + 1] > 1))
    if not len(rows):
        return rows, rows
    place = stratum[rows]
    for codes in (*hospitals(table).values(), *specimen_types(table).values()):
        place = pair_keys(place, codes[rows])
    # Patients come last, so that their many numbers are hashed at most once.
    return rows, pair_keys(place, patient[rows])
