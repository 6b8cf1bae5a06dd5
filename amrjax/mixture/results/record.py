"""What a screen keeps of each set of drugs in each stratum, and the rows that its tables make of that."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import OF_ALL, OF_PAIR, headlines
from amrjax.mixture.inference.diagnostics import COLUMNS
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.structure import Structure
from amrjax.mixture.support import Verdict

Row = dict[str, Any]
_ENDS = {"": "mean", "_lower": "lower", "_upper": "upper"}
_DIAGNOSTICS = ("ess", "r_hat", "divergences", "misfit", "p_fit", "status", "reason", "note")
_BESIDE_PAIR = ("p_1", "p_2", "resistant_1", "resistant_2", "spearman_rho", "spearman_phi")
PATTERN_COLUMNS = ["pattern", "classes", "share", "lower", "upper", "independent", "resistant"]


def drug_columns(structure: Structure) -> list[str]:
    return [f"drug_{d + 1}" for d in range(structure.drugs)]


def table_columns(structure: Structure) -> list[str]:
    estimates = [name + end for name in headlines(structure) for end in _ENDS]
    beside = ("resistant", "resistant_in_panel") if structure.joint else _BESIDE_PAIR
    return [*drug_columns(structure), "n", *estimates, *beside, *_DIAGNOSTICS]


class Record(NamedTuple):
    """One row of a screen. ``label`` names its stratum."""

    label: tuple[str, ...]
    drugs: tuple[str, ...]
    n: int
    verdict: Verdict
    data: DrugSet | None = None  # none where the isolates are too few, or may mix species
    fit: Fit | None = None  # none where there was nothing to sample; its draws are those that changes compare

    def row(self) -> Row:
        """Return the row of the screen's table. Its ``reason`` and ``note`` are tuples of notes."""
        if self.data is not None and not self.data.structure.joint:
            return self.pair_rows()[0]
        row = _drugs(self.drugs) | {"n": self.n} | self._diagnostics()
        if self.data is None:
            return row
        row |= {"resistant": self.data.multidrug, "resistant_in_panel": self.data.panel.share}
        return row | self._estimates(OF_ALL, 0)

    def pair_rows(self) -> list[Row]:
        """Return a row for each pair of the drugs, with the whole fit's status and diagnostics."""
        data = self.data
        assert data is not None
        rows, diagnostics = [], self._diagnostics()
        upper = self.fit._values("p") if self.fit else np.full(len(self.drugs), np.nan)
        for index, (pair, cells) in enumerate(zip(data.structure.pairs, data.pair_cells, strict=True)):
            row = _drugs([data.drugs[d] for d in pair]) | {"n": cells.n} | diagnostics
            row |= self._estimates(OF_PAIR, index)
            row |= {f"spearman_{name}": values[index] for name, values in data.spearman.items()}
            for number, d in enumerate(pair, start=1):
                row[f"resistant_{number}"], row[f"p_{number}"] = data.resistant[d], upper[d]
            rows.append(row)
        return rows

    def _estimates(self, names: Sequence[str], index: int) -> Row:
        """Return the mean and the interval of one row of each of these estimands."""
        if self.fit is None:
            return {}
        return {
            name + end: self.fit._values(name, column)[index]
            for name in names
            for end, column in _ENDS.items()
        }

    def _diagnostics(self) -> Row:
        row: Row = {"status": self.verdict.status, "reason": self.verdict.reasons, "note": ()}
        if (fit := self.fit) is None:
            return row
        summary = dict(zip(COLUMNS, fit._estimates.T, strict=True))
        judged = ~np.isnan(summary["mean"]) | (fit.status == "not_converged")
        for column, worst in (("ess", np.fmin), ("r_hat", np.fmax)):
            row[column] = worst.reduce(summary[column][judged], initial=np.nan)
        row["divergences"] = fit.divergences
        return row | {"misfit": fit.misfit, "p_fit": fit.p_fit, "note": fit._notes}


def _drugs(drugs: Sequence[str]) -> Row:
    return {f"drug_{d + 1}": drug for d, drug in enumerate(drugs)}
