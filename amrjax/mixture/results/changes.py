"""Changes between consecutive periods, with the false discovery rate controlled."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import betaincinv, logit, ndtr, ndtri

from amrjax.isolates.strata import MISSING, label_text
from amrjax.mixture.cells import CellCounts
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import headlines
from amrjax.mixture.multidrug import FEWEST_CLASSES, is_multidrug
from amrjax.mixture.results.record import Record, Row
from amrjax.mixture.support import FEWEST_ISOLATES
from amrjax.report import Notes, note

CHANGE_COLUMNS = [
    *("from_period", "to_period", "parameter", "before", "after", "difference", "lower", "upper"),
    *("p_increase", "alert", "q_value", "range_changed", "note"),
]
_COMMON = 0.02  # a censored reading shows a period's panel from this share of its isolates
_LEVELS = (np.arange(1000) + 0.5) / 1000
_QUANTILES = 500
_SHARES = ("joint_upper", "mdr")


def find_changes(records: list[Record], series: pd.DataFrame, periods: pd.Series, fdr: float) -> pd.DataFrame:
    """Compare each row of a screen with the last earlier one that has the same labels in ``series``.

    A change is indexed by its later row.
    """
    from scipy.stats import false_discovery_control

    dated = series[periods.map(label_text) != MISSING]
    labels, changes, later_rows = periods.tolist(), [], []
    for members in dated.groupby(list(dated), sort=False, dropna=False, observed=True).indices.values():
        # A period with too few isolates for a fit is stepped over.
        usable = [row for row in dated.index[members] if records[row].data is not None]
        for earlier, later in pairwise(usable):
            for change in _compare(records[earlier], records[later]):
                changes.append(change | {"from_period": labels[earlier], "to_period": labels[later]})
                later_rows.append(later)
    texts = Notes().record(change.pop("notes") for change in changes)
    table = pd.DataFrame(changes, columns=CHANGE_COLUMNS).assign(note=pd.Series(texts))
    z = np.array([change["z"] for change in changes])
    table["q_value"] = false_discovery_control(2 * ndtr(-z))
    table["alert"] = table["q_value"] <= fdr
    table = pd.concat([series.take(later_rows).reset_index(drop=True), table], axis=1)
    return table.set_axis(later_rows).take(np.argsort(-z, kind="stable"))


def _compare(earlier: Record, later: Record) -> Iterator[Row]:
    """Yield the change in each parameter that both periods support."""
    assert earlier.data is not None and later.data is not None
    moved = [drug for d, drug in enumerate(later.drugs) if _range_changed(earlier.data, later.data, d)]
    notes = (note("mdr_range_changed", drugs=" and ".join(moved)),) if moved else ()
    old_sites, new_sites = (record.fit._sites if record.fit else {} for record in (earlier, later))
    unknown = np.full((len(later.drugs), 2), np.nan)
    old_means, new_means = (sites.get("component_means", unknown) for sites in (old_sites, new_sites))
    crossed = _crosses(old_means, new_means) or _crosses(new_means, old_means)
    boundary = np.where(np.isnan(new_means), old_means, new_means).mean(axis=1)
    for name in headlines(later.data.structure):
        row = {"parameter": name, "range_changed": bool(moved), "notes": notes}
        if name in old_sites and name in new_sites and not crossed:
            yield row | _difference(old_sites[name], new_sites[name], name)
        elif name in _SHARES and np.isfinite(boundary).all():
            # Resistance that has only just emerged has no component in the earlier period.
            before, after = _share_above(earlier.data, boundary), _share_above(later.data, boundary)
            if before is not None and after is not None:
                yield row | _difference(before, after, name) | {"notes": (*notes, note("mdr_counted"))}


def _crosses(means: np.ndarray, other: np.ndarray) -> bool:
    """Components are the same ones if each period's boundary lies between the other's two means."""
    boundary = means.mean(axis=1)
    return bool(((boundary < other[:, 0]) | (boundary > other[:, 1])).any())


def _range_changed(earlier: DrugSet, later: DrugSet, d: int) -> bool:
    before, after = earlier.cells.among([d]), later.cells.among([d])
    return _hides(before, after) or _hides(after, before)


def _hides(cells: CellCounts, other: CellCounts) -> bool:
    """Whether a censored reading of ``cells``, which ``other`` never uses, would hide some of its own."""
    readings, index = np.unique(cells.bounds[:, 0], axis=0, return_inverse=True)
    common = np.isinf(readings).any(axis=1) & (np.bincount(index, cells.counts) >= _COMMON * cells.n)
    low, high = other.bounds[:, 0].T
    return any(
        ((low < b) & (high > a)).any() and not ((low == a) & (high == b)).any() for a, b in readings[common]
    )


def _share_above(data: DrugSet, boundary: np.ndarray) -> np.ndarray | None:
    """Return quantiles of the Jeffreys posterior for the share above both boundaries, or in three classes."""
    cells = data.cells.among(range(len(data.drugs)))
    if cells.n < FEWEST_ISOLATES or (data.structure.joint and len(set(data.drug_classes)) < FEWEST_CLASSES):
        return None
    latent = (cells.midpoints > boundary) @ 2 ** np.arange(len(boundary))[::-1]
    if data.structure.joint:
        above = cells.counts @ (is_multidrug(data.drug_classes)[latent])
    else:
        above = cells.counts @ (latent == 0b11)
    return betaincinv(above + 0.5, cells.n - above + 0.5, _LEVELS)


def _difference(before: np.ndarray, after: np.ndarray, name: str) -> dict[str, float]:
    """Summarise the difference of two independent posteriors, over all pairs of their quantiles."""
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    a, b = np.quantile(before.astype(float), levels), np.quantile(after.astype(float), levels)
    lower, upper = np.quantile(b[2::5, None] - a[None, 2::5], [0.025, 0.975])
    p_increase = np.searchsorted(a, b).mean() / _QUANTILES
    # Draws cannot resolve the far tail that many tests need, so it is taken as normal on an unbounded scale.
    x, y = (logit(np.clip(q if name in _SHARES else (q + 1) / 2, 1e-9, 1 - 1e-9)) for q in (a, b))
    z = abs(y.mean() - x.mean()) / np.sqrt(x.var() + y.var())
    if (tail := min(p_increase, 1 - p_increase)) > 0:
        z = min(z, -ndtri(tail))
    old, new = before.mean(dtype=float), after.mean(dtype=float)
    means = {"before": old, "after": new, "difference": new - old}
    return means | {"lower": lower, "upper": upper, "p_increase": p_increase, "z": z}
