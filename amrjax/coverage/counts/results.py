"""A table's results as the codes that are counted: with their standard, the lost ones, and the markers."""

import numpy as np
import pandas as pd

from amrjax.coverage.options import EstimateOptions
from amrjax.isolates import CATEGORIES, category_codes
from amrjax.isolates.annotations import (
    CLSI,
    SPANS,
    STANDARDS,
    UNSTATED,
    isolate_standards,
    lost_results,
    marker_codes,
    result_standards,
)
from amrjax.isolates.table import has_mics, memo_of, reported_drugs

# The categories keep their codes. Where a standard settles what I means, it becomes SDD's or one above R's.
LOST, BLANK, S, COVERING_I, PLAIN_I, R, FAILING_I = range(-2, 5)
UNTESTED, COVERS, FAILS = 0, 1, 2


def last_covering(options: EstimateOptions) -> int:
    return S if options.combine_si is False else PLAIN_I


def outcome_of(codes: np.ndarray, options: EstimateOptions) -> np.ndarray:
    """Turn codes into UNTESTED, COVERS or FAILS."""
    return (codes >= 0).view(np.int8) + (codes > last_covering(options)).view(np.int8)


def pattern_codes(outcomes: np.ndarray) -> np.ndarray:
    """Number the patterns in ``outcomes[variables, ...]``, in base 3 with the first variable lowest."""
    codes = np.zeros(outcomes.shape[1:], np.min_scalar_type(-(3 ** len(outcomes))))
    for outcome in outcomes[::-1]:
        codes *= 3
        codes += outcome
    return codes


def coded_results(
    table: pd.DataFrame,
    needed: list[str],
    surrogates: set[str],
    pathogen: np.ndarray,
    options: EstimateOptions,
) -> tuple[dict[str, np.ndarray], tuple[str | None, ...]]:
    """Return each drug's and marker's codes, and the standards among them, with None for results of none.

    The standards are of the drugs ``needed`` and their ``surrogates``. Other drugs may reveal cascades.
    """
    results = {drug: table[drug].array.codes for drug in reported_drugs(table)}
    for drug in needed:
        if drug not in table and f"{drug}_mic" not in table:
            results[drug] = np.full(len(table), BLANK, np.int8)
        elif drug not in results or not options.calibrated:
            results[drug] = category_codes(table, drug)  # which says why it cannot be used
    by_isolate, standards = isolate_standards(table), set[int]()
    for drug, codes in results.items():
        standard = result_standards(table, drug, by_isolate)
        stated = standard.max() != UNSTATED
        if (drug in needed or drug in surrogates) and codes.max() >= 0:
            standards.update(
                np.flatnonzero(np.bincount(standard[codes >= 0] + 1)) - 1 if stated else [UNSTATED]
            )
        if options.calibrated:
            settled = standard if stated and options.combine_si is None else None
            results[drug] = _settled(codes, lost_results(table, drug), settled, options)
            if f"{drug}_mic" in table and has_mics(mics := table[f"{drug}_mic"]):
                results[drug] = _with_uninterpreted(results[drug], mics.array.codes, pathogen)
    if options.calibrated:
        results |= marker_codes(table, memo_of(table).untouched, LOST)
    return results, tuple(None if code == UNSTATED else STANDARDS[code] for code in sorted(standards))


def _with_uninterpreted(codes: np.ndarray, mics: np.ndarray, pathogen: np.ndarray) -> np.ndarray:
    """Mark as lost the MICs that have no category, in pathogens that have some, if no S has one as high."""
    if not (bare := (codes == BLANK) & (mics >= 0)).any():
        return codes
    highest, interpreted = np.full(pathogen.max() + 1, -1, mics.dtype), np.bincount(pathogen, codes >= 0) > 0
    np.maximum.at(highest, pathogen[codes == S], mics[codes == S])
    return np.where(bare & interpreted[pathogen] & (mics > highest[pathogen]), np.int8(LOST), codes)


def _settled(
    codes: np.ndarray, spans: np.ndarray | None, standard: np.ndarray | None, options: EstimateOptions
) -> np.ndarray:
    """Give each I its standard's meaning, and mark as lost the results that may have covered or failed."""

    def meant(categories: np.ndarray) -> np.ndarray:
        if standard is None:
            return categories
        settled = np.where(standard == CLSI, np.int8(FAILING_I), np.int8(COVERING_I))
        return np.where((categories == PLAIN_I) & (standard != UNSTATED), settled, categories)

    codes = meant(codes)
    if spans is None:
        return codes
    ends = np.array([[CATEGORIES.index(end) for end in span] for span in SPANS.values()], np.int8)
    lowest, highest = (meant(end.take(spans)) for end in ends.T)
    # A span whose ends have the same outcome counts as its middle category, which no rule reads much into.
    agree = outcome_of(lowest, options) == outcome_of(highest, options)
    spanned = np.where(agree, np.where(lowest == S, highest, lowest), np.int8(LOST))
    return np.where((codes < 0) & (spans >= 0), spanned, codes)
