"""The little that a screen keeps of each fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import OF_ALL, OF_PAIR
from amrjax.mixture.results.fit import Fit

Row = dict[str, Any]
_ENDS = {"": "mean", "_lower": "lower", "_upper": "upper"}
_VERDICT = ("ess", "r_hat", "divergences", "misfit", "p_fit", "status", "reason", "note")
PAIR_COLUMNS = (
    *("drug_1", "drug_2", "n"),
    *(name + end for name in OF_PAIR for end in _ENDS),
    *("p_1", "p_2", "resistant_1", "resistant_2", "spearman_rho", "spearman_phi"),
    *_VERDICT,
)
PATTERN_COLUMNS = ("pattern", "classes", "share", "lower", "upper", "independent", "resistant")


def parameters_of(drugs: int) -> tuple[str, ...]:
    """Return what a screen's table leads with, and what its changes are of."""
    return OF_PAIR if drugs == 2 else OF_ALL


def columns_of(drugs: int) -> tuple[str, ...]:
    if drugs == 2:
        return PAIR_COLUMNS
    estimates = (name + end for name in OF_ALL for end in _ENDS)
    return (
        *(f"drug_{d + 1}" for d in range(drugs)),
        "n",
        *estimates,
        "resistant",
        "resistant_in_panel",
        *_VERDICT,
    )


@dataclass(frozen=True)
class Outcome:
    """A row of the table, and what `changes` needs. A joint fit's row also lists its pairs and patterns."""

    row: Row
    data: DrugSet | None
    draws: dict[str, np.ndarray] = field(default_factory=dict)  # of the parameters that are reported
    components: np.ndarray | None = None  # [drugs, 2]: the means, NaN for a drug with one component

    @classmethod
    def without_fit(
        cls, drugs: tuple[str, ...], n: int, data: DrugSet | None, status: str, reason: str
    ) -> "Outcome":
        row = _named(drugs) | {"n": n, "status": status, "reason": reason, "note": ""}
        if data is not None and data.joint:
            row |= {"resistant": data.multidrug, "resistant_in_panel": data.panel.share}
        elif data is not None:
            row |= _naive(data, (0, 1))
        return cls(row, data)

    @classmethod
    def of(cls, data: DrugSet, fit: Fit) -> "Outcome":
        # A screen has thousands of fits, and pandas takes a millisecond for each small step.
        names, values = parameters_of(len(data.drugs)), fit.summary.to_numpy()
        summary = {
            name: dict(zip(fit.summary, own, strict=True))
            for name, own in zip(fit.summary.index, values, strict=True)
        }
        *_, ess, r_hat = values[~np.isnan(values[:, 0]) | (fit.status == "not_converged")].T
        row = cls.without_fit(data.drugs, data.n, data, fit.status, fit.reason).row
        row |= {
            "ess": np.fmin.reduce(ess, initial=np.nan),
            "r_hat": np.fmax.reduce(r_hat, initial=np.nan),
            "divergences": fit.divergences,
        }
        row |= {"misfit": fit.misfit, "p_fit": fit.p_fit, "note": fit.note}
        pairs = [
            {name: row[name] for name in _VERDICT} | _of_pair(data, summary, pair) for pair in data.pairs
        ]
        if data.joint:
            row |= {name + end: summary[name][column] for name in OF_ALL for end, column in _ENDS.items()}
            row |= {"pairs": pairs, "patterns": fit.patterns[list(PATTERN_COLUMNS)].to_dict("records")}
        else:
            row |= pairs[0]
        draws = {
            name: fit._sites[name].ravel().astype(np.float32) for name in names if not np.isnan(row[name])
        }
        split = ~np.isnan([[summary[f"p[{drug}]"]["mean"]] for drug in data.drugs])
        return cls(
            row, data, draws, np.where(split, fit._sites["mu"].mean(axis=(0, 1)), np.nan) if draws else None
        )


def _named(drugs: Any) -> Row:
    return {f"drug_{d + 1}": drug for d, drug in enumerate(drugs)}


def _naive(data: DrugSet, pair: tuple[int, int]) -> Row:
    row = {f"spearman_{name}": data.spearman[data.name(name, pair)] for name in ("rho", "phi")}
    return row | {f"resistant_{k + 1}": data.resistant[d] for k, d in enumerate(pair)}


def _of_pair(data: DrugSet, summary: dict[str, Row], pair: tuple[int, int]) -> Row:
    drugs = [data.drugs[d] for d in pair]
    row = _named(drugs) | {"n": data.cells.among(pair).counts.sum()} | _naive(data, pair)
    row |= {
        name + end: summary[data.name(name, pair)][column]
        for name in OF_PAIR
        for end, column in _ENDS.items()
    }
    return row | {f"p_{k + 1}": summary[f"p[{drug}]"]["mean"] for k, drug in enumerate(drugs)}
