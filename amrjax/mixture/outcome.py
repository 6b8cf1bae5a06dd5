"""The little that a screen keeps of each fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amrjax.mixture.pairs import Pair
from amrjax.mixture.result import Fit

PARAMETERS = ("rho", "phi", "joint_upper")


@dataclass(frozen=True)
class Outcome:
    """A row of the table, and what `changes` needs."""

    row: dict[str, Any]
    pair: Pair | None
    draws: dict[str, np.ndarray] = field(default_factory=dict)  # of the parameters that are reported
    components: np.ndarray | None = None  # [drugs, 2]: the means, NaN for a drug with one component

    @classmethod
    def without_fit(
        cls, drugs: tuple[str, str], n: int, pair: Pair | None, status: str, reason: str
    ) -> "Outcome":
        row = {"drug_1": drugs[0], "drug_2": drugs[1], "n": n, "status": status, "reason": reason, "note": ""}
        if pair is not None:
            row |= {f"spearman_{name}": value for name, value in pair.spearman.items()}
            row |= {f"resistant_{d + 1}": share for d, share in enumerate(pair.resistant)}
        return cls(row, pair)

    @classmethod
    def of(cls, pair: Pair, fit: Fit) -> "Outcome":
        row = cls.without_fit(pair.drugs, pair.n, pair, fit.status, fit.reason).row
        summary = fit.summary.to_dict("index")
        for name in PARAMETERS:
            row |= {
                name: summary[name]["mean"],
                **{f"{name}_{end}": summary[name][end] for end in ("lower", "upper")},
            }
        row |= {f"p_{d + 1}": summary[f"p[{drug}]"]["mean"] for d, drug in enumerate(pair.drugs)}
        shown = fit.summary if fit.status == "not_converged" else fit.summary.dropna(subset="mean")
        row |= {"ess": shown["ess"].min(), "r_hat": shown["r_hat"].max(), "divergences": fit.divergences}
        row |= {"misfit": fit.misfit, "p_fit": fit.p_fit, "note": fit.note}
        draws = {
            name: fit._sites[name].ravel().astype(np.float32)
            for name in PARAMETERS
            if not np.isnan(row[name])
        }
        split = ~np.isnan([[row["p_1"]], [row["p_2"]]])
        return cls(
            row, pair, draws, np.where(split, fit._sites["mu"].mean(axis=(0, 1)), np.nan) if draws else None
        )
