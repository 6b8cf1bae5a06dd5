"""What a screen keeps of each set of drugs in each stratum, and the rows that its tables make of that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import OF_ALL, OF_PAIR, Verdict
from amrjax.mixture.results.fit import Fit

Row = dict[str, Any]
_ENDS = {"": "mean", "_lower": "lower", "_upper": "upper"}
_DIAGNOSTICS = ("ess", "r_hat", "divergences", "misfit", "p_fit", "status", "reason", "note")
_BESIDE_PAIR = ("p_1", "p_2", "resistant_1", "resistant_2", "spearman_rho", "spearman_phi")
PATTERN_COLUMNS = ["pattern", "classes", "share", "lower", "upper", "independent", "resistant"]


def parameters_of(n_drugs: int) -> tuple[str, ...]:
    """Return what a screen's table leads with, and what its changes are of."""
    return OF_PAIR if n_drugs == 2 else OF_ALL


def drug_columns(n_drugs: int) -> list[str]:
    return [f"drug_{d + 1}" for d in range(n_drugs)]


def table_columns(n_drugs: int) -> list[str]:
    estimates = [name + end for name in parameters_of(n_drugs) for end in _ENDS]
    beside = _BESIDE_PAIR if n_drugs == 2 else ("resistant", "resistant_in_panel")
    return [*drug_columns(n_drugs), "n", *estimates, *beside, *_DIAGNOSTICS]


class Record(NamedTuple):
    """One row of a screen. ``label`` names its stratum."""

    label: tuple[str, ...]
    drugs: tuple[str, ...]
    n: int
    verdict: Verdict
    data: DrugSet | None = None  # none where the isolates are too few, or may mix species
    fit: Fit | None = None  # none where there was nothing to sample; see `slimmed`

    def row(self) -> Row:
        """Return the row of the screen's table. Its ``reason`` and ``note`` are tuples of notes."""
        if self.data is not None and not self.data.joint:
            return self.pair_rows()[0]
        row = _drugs(self.drugs) | {"n": self.n} | self._diagnostics()
        if self.data is None:
            return row
        row |= {"resistant": self.data.multidrug, "resistant_in_panel": self.data.panel.share}
        return row | self._estimates({name: name for name in OF_ALL})

    def pair_rows(self) -> list[Row]:
        """Return a row for each pair of the drugs, with the whole fit's status and diagnostics."""
        data = self.data
        assert data is not None
        rows, diagnostics = [], self._diagnostics()
        for pair in data.pairs:
            row = _drugs([data.drugs[d] for d in pair]) | {"n": data.cells.among(pair).n} | diagnostics
            row |= self._estimates({name: data.name(name, pair) for name in OF_PAIR})
            row |= {f"spearman_{name}": data.spearman[data.name(name, pair)] for name in ("rho", "phi")}
            for number, d in enumerate(pair, start=1):
                row[f"resistant_{number}"] = data.resistant[d]
                row[f"p_{number}"] = self.fit._upper_shares[d] if self.fit else np.nan
            rows.append(row)
        return rows

    def _estimates(self, rows: dict[str, str]) -> Row:
        """Return each parameter's mean and interval, given its row of the summary."""
        if self.fit is None:
            return {}
        summary = self.fit.summary
        return {name + end: summary.at[rows[name], column] for name in rows for end, column in _ENDS.items()}

    def _diagnostics(self) -> Row:
        row: Row = {"status": self.verdict.status, "reason": self.verdict.reasons, "note": ()}
        if (fit := self.fit) is None:
            return row
        judged = fit.summary if fit.status == "not_converged" else fit.summary.dropna(subset="mean")
        row |= {"ess": judged["ess"].min(), "r_hat": judged["r_hat"].max(), "divergences": fit.divergences}
        return row | {"misfit": fit.misfit, "p_fit": fit.p_fit, "note": fit._notes}


def _drugs(drugs: Sequence[str]) -> Row:
    return {f"drug_{d + 1}": drug for d, drug in enumerate(drugs)}


def slimmed(fit: Fit) -> Fit:
    """Keep only the draws that changes compare, and the means of the drugs that have two components."""
    names = [name for name in parameters_of(len(fit.drugs)) if not np.isnan(fit.summary.at[name, "mean"])]
    sites = {name: fit._sites[name].ravel().astype(np.float32) for name in names}
    if sites:
        one_component = np.isnan(fit._upper_shares)[:, None]
        sites["component_means"] = np.where(one_component, np.nan, fit._sites["mu"].mean(axis=(0, 1)))
    return replace(fit, _sites=sites)
