"""Tables whose rows are one test each, of isolates that cannot be told apart."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amrjax.coverage.counts.pathogens import Pathogens
from amrjax.coverage.counts.results import BLANK
from amrjax.coverage.counts.rule_tables import Regimen
from amrjax.errors import InputError
from amrjax.isolates.annotations import SINGLE_TEST
from amrjax.isolates.distinct import combine, distinct
from amrjax.reference.markers import markers

_ADVICE = "Name the column that identifies isolates with columns={'its header': 'isolate'}."


def are_single_tests(table: pd.DataFrame, regimens: dict[str, Regimen]) -> bool:
    """Whether a table has such rows. If so, refuse what they cannot answer."""
    if SINGLE_TEST not in table:
        return False
    cells = distinct(table[SINGLE_TEST])
    single = cells.spread([text.lower() in ("true", "1") for text in cells.texts])
    if single.any() and not single.all():
        raise InputError(f"Some rows are isolates, and others single tests. Analyse them apart. {_ADVICE}")
    if single.any() and (combined := [text for text, agents in regimens.items() if len(agents) > 1]):
        raise InputError(f"{combined[0]!r} needs to know which results are of the same isolate. {_ADVICE}")
    return bool(single.any())


def stacked(
    pathogens: Pathogens, pathogen: np.ndarray, results: dict[str, np.ndarray]
) -> tuple[Pathogens, np.ndarray, dict[str, np.ndarray]]:
    """Fit the tests into the fewest isolates that could have had them, so that a long panel weighs no more.

    Markers stay with their tests. Which drugs share an isolate means nothing.
    """
    kind, tested = (
        pathogen,
        {name: codes != BLANK for name, codes in results.items() if name not in markers()},
    )
    for name in results.keys() - tested.keys():
        kind = combine(kind, results[name] - results[name].min())
    size = np.max([np.bincount(kind, rows) for rows in tested.values()], axis=0)
    size = (size + np.bincount(kind, ~np.any(list(tested.values()), axis=0))).astype(np.intp)
    example = np.zeros(len(size), np.intp)
    example[kind] = np.arange(len(kind))
    rows, starts = np.repeat(example, size), np.cumsum(size) - size
    packed = {name: codes[rows] for name, codes in results.items()}
    for name, done in tested.items():
        packed[name][:] = BLANK
        packed[name][starts[kind[done]] + pd.Series(kind[done]).groupby(kind[done]).cumcount()] = results[
            name
        ][done]
    return replace(pathogens, n=np.bincount(pathogen[rows])), pathogen[rows], packed
