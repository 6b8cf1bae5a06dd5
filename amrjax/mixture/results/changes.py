"""Changes between consecutive periods, with the false discovery rate controlled."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, logit, ndtr, ndtri

from amrjax.isolates.strata import MISSING, label_text
from amrjax.mixture.cells import Counts
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.multidrug import FEWEST_CLASSES, classes_resisted
from amrjax.mixture.results.record import Outcome
from amrjax.mixture.status import FEWEST_ISOLATES

CHANGE_COLUMNS = (
    *(
        "from_period",
        "to_period",
        "parameter",
        "before",
        "after",
        "difference",
        "lower",
        "upper",
    ),
    *("p_increase", "alert", "q_value", "range_changed", "note"),
)
_COMMON = 0.02  # a censored reading shows a period's panel from this share of its isolates
_LEVELS = (np.arange(1000) + 0.5) / 1000
_QUANTILES = 500
_SHARES = ("joint_upper", "mdr")


def find_changes(
    table: pd.DataFrame,
    outcomes: list[Outcome],
    by: list[Hashable],
    period: Hashable,
    fdr: float,
    parameters: tuple[str, ...],
) -> pd.DataFrame:
    """Compare each row with its pair's last earlier one. The index counts the later rows' parameters."""
    from scipy.stats import false_discovery_control

    others = [*(name for name in by if name != period), *table.loc[:, "drug_1":"n"].columns[:-1]]
    dated = table[table[period].map(label_text) != MISSING]
    series = dated.groupby(others, sort=False, dropna=False, observed=True).indices
    labels, rows = table[period].tolist(), {}
    for places in series.values():
        # A period with too few isolates for a fit is stepped over.
        usable = [place for place in dated.index[places] if outcomes[place].data is not None]
        for earlier, later in pairwise(usable):
            for p, row in enumerate(_compare(outcomes[earlier], outcomes[later], parameters)):
                if row:
                    rows[later * len(parameters) + p] = row | {
                        "from_period": labels[earlier],
                        "to_period": labels[later],
                    }
    found = pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), int), columns=[*CHANGE_COLUMNS, "z"])
    found["q_value"] = false_discovery_control(2 * ndtr(-found["z"].to_numpy(float)))
    found["alert"] = found["q_value"] <= fdr
    found = table[others].take(found.index // len(parameters)).set_axis(found.index).join(found)
    return found.sort_values("z", ascending=False, kind="stable").drop(columns="z")


def _compare(
    earlier: Outcome, later: Outcome, parameters: tuple[str, ...]
) -> Iterator[dict[str, Any] | None]:
    """Yield a row for each parameter, or None where the periods do not both support it."""
    assert earlier.data is not None and later.data is not None
    both, drugs = (earlier.data, later.data), later.data.drugs
    margins = {drug: [each.cells.among([d]) for each in both] for d, drug in enumerate(drugs)}
    moved = [drug for drug, own in margins.items() if _outside(*own) or _outside(*own[::-1])]
    notes = [f"Dilution range changed: {' and '.join(moved)}."] * bool(moved)
    means = [
        np.full((len(drugs), 2), np.nan) if each.components is None else each.components
        for each in (earlier, later)
    ]
    # Components are the same ones if each period's boundary lies between the other's two means.
    crossed = any(
        ((a.mean(axis=1) < b[:, 0]) | (a.mean(axis=1) > b[:, 1])).any() for a, b in (means, means[::-1])
    )
    boundary = np.where(np.isnan(means[1]), *means).mean(axis=1)
    for name in parameters:
        draws, note = [each.draws.get(name) for each in (earlier, later)], notes
        if (
            name in _SHARES
            and (crossed or draws[0] is None or draws[1] is None)
            and np.isfinite(boundary).all()
        ):
            # Resistance that has only just emerged has no component in the earlier period.
            draws = [_share_above(each, boundary) for each in both]
            note = [*notes, "Counted: the periods' components differ, so both are divided at one boundary."]
        elif crossed:
            draws = [None, None]
        if draws[0] is None or draws[1] is None:
            yield None
        else:
            row = {"parameter": name, "range_changed": bool(moved)}
            yield row | _difference(draws[0], draws[1], name) | {"note": " ".join(note)}


def _outside(own: Counts, other: Counts) -> bool:
    """Whether ``other`` has readings that a censored reading of ``own``, which it never uses, would hide."""
    labels, place = np.unique(own.bounds[:, 0], axis=0, return_inverse=True)
    common = np.isinf(labels).any(axis=1) & (np.bincount(place, own.counts) >= _COMMON * own.counts.sum())
    low, high = other.bounds[:, 0].T
    return any(
        ((low < b) & (high > a)).any() and not ((low == a) & (high == b)).any() for a, b in labels[common]
    )


def _share_above(data: DrugSet, boundary: np.ndarray) -> np.ndarray | None:
    """Return quantiles of the Jeffreys posterior for the share above both boundaries, or in three classes."""
    cells = data.cells.among(range(len(data.drugs)))
    latent = (cells.midpoints() > boundary) @ 2 ** np.arange(len(boundary))[::-1]
    above = cells.counts @ (
        classes_resisted(data.classes)[latent] >= FEWEST_CLASSES if data.joint else latent == 3
    )
    if cells.counts.sum() < FEWEST_ISOLATES or (data.joint and len(set(data.classes)) < FEWEST_CLASSES):
        return None
    return betaincinv(above + 0.5, cells.counts.sum() - above + 0.5, _LEVELS)


def _difference(before: np.ndarray, after: np.ndarray, name: str) -> dict[str, float]:
    """Summarise the difference of two independent posteriors, over all pairs of their quantiles."""
    a, b = (
        np.quantile(draws.astype(float), (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        for draws in (before, after)
    )
    lower, upper = np.quantile(b[2::5, None] - a[None, 2::5], [0.025, 0.975])
    p_increase = np.searchsorted(a, b).mean() / _QUANTILES
    # Draws cannot resolve the far tail that many tests need, so it is taken as normal on an unbounded scale.
    x, y = (logit(np.clip(each if name in _SHARES else (each + 1) / 2, 1e-9, 1 - 1e-9)) for each in (a, b))
    z = abs(y.mean() - x.mean()) / np.sqrt(x.var() + y.var())
    if (tail := min(p_increase, 1 - p_increase)) > 0:
        z = min(z, -ndtri(tail))
    means = {"before": before.mean(dtype=float), "after": after.mean(dtype=float)}
    return means | {
        "difference": means["after"] - means["before"],
        "lower": lower,
        "upper": upper,
        "p_increase": p_increase,
        "z": z,
    }
