"""The result of `fit_mdr`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.mixture.pairs import Pair
from amrjax.mixture.status import Support
from amrjax.reference import drug_name
from amrjax.report.printing import Page, Printable

if TYPE_CHECKING:
    import xarray

_OF_PAIR, _OF_DRUG = ("rho", "phi", "joint_upper"), ("p", "sigma", "mu_lower", "mu_upper")
_AXES = {"mu": ["drug", "component"], "sigma": ["drug"], "p": ["drug"], "weights": ["latent_class"]}


def _row_names(drugs: tuple[str, str]) -> list[str]:
    return [*_OF_PAIR, *(f"{name}[{drug}]" for name in _OF_DRUG for drug in drugs)]


def rows_of(sites: dict[str, np.ndarray], drugs: tuple[str, str]) -> dict[str, np.ndarray]:
    """Return the draws of each row of the summary."""
    sites = sites | {"mu_lower": sites["mu"][..., 0], "mu_upper": sites["mu"][..., 1]}
    draws = [
        *(sites[name] for name in _OF_PAIR),
        *(sites[name][..., d] for name in _OF_DRUG for d in range(2)),
    ]
    return dict(zip(_row_names(drugs), draws, strict=True))


def reported(support: Support) -> np.ndarray:
    """Return which rows of the summary the data support. A drug's own rows need its two components."""
    own = [not why and (support.rho or support.phi) for why in support.no_component]
    return np.array([support.rho, support.phi, support.phi, *own * len(_OF_DRUG)])


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable):
    """The posterior of the mixture for two drugs.

    Attributes
    ----------
    summary : DataFrame
        Rows ``rho``, ``phi``, ``joint_upper``, and each drug's ``p``, ``sigma``, ``mu_lower`` and ``mu_upper``.
        Columns ``mean``, ``sd``, the 95% interval ``lower`` and ``upper``, and rank-normalised ``ess`` and
        ``r_hat``. What the data do not support is NaN.
    status : {"ok", "phi_only", "rho_only", "not_identified", "too_few", "not_converged"}
    reason : str
        Why anything is withheld.
    divergences : int
    """

    summary: pd.DataFrame
    status: str
    reason: str
    divergences: int
    _pair: Pair
    _sites: dict[str, np.ndarray]

    @classmethod
    def unsampled(cls, pair: Pair, status: str, reason: str) -> "Fit":
        blank = pd.DataFrame(np.nan, _row_names(pair.drugs), ["mean", "sd", "lower", "upper", "ess", "r_hat"])
        return cls(blank, status, reason, 0, pair, {})

    @property
    def drugs(self) -> tuple[str, str]:
        """The two drugs' codes."""
        return self._pair.drugs

    @property
    def n(self) -> int:
        """The number of isolates with both MICs."""
        return self._pair.n

    @property
    def spearman(self) -> pd.Series:
        """For comparison, Spearman's ``rho`` of the readings, and ``phi`` of the laboratory's R against the rest."""
        return pd.Series(self._pair.spearman)

    @cached_property
    def posterior(self) -> "xarray.Dataset":
        """The raw draws by ``chain`` and ``draw``, whatever the summary withholds. ArviZ accepts them."""
        import xarray

        if not self._sites:
            raise InputError(f"This pair was not sampled. {self.reason}")
        chains, draws = self._sites["rho"].shape
        coordinates = {
            "chain": np.arange(chains),
            "draw": np.arange(draws),
            "drug": list(self.drugs),
            "component": ["lower", "upper"],
            "latent_class": ["00", "01", "10", "11"],
        }
        variables = {name: (["chain", "draw", *_AXES.get(name, [])], x) for name, x in self._sites.items()}
        return xarray.Dataset(variables, coordinates)

    def _page(self, rows: int | None) -> Page:
        table = self.summary.assign(spearman=self.spearman)
        table["lab resistant"] = pd.Series(self._pair.resistant, [f"p[{drug}]" for drug in self.drugs])
        table = table[table["mean"].notna() | table.index.isin(_OF_PAIR)]
        shown = (
            table.map("{:.3f}".format).assign(ess=table["ess"].map("{:.0f}".format)).where(table.notna(), "")
        )
        shown = shown.loc[:, table.notna().any() | (table.columns == "mean")].reset_index(names="")
        title = f"MDR mixture of {' and '.join(map(drug_name, self.drugs))}, {self.n:,} isolates"
        remarks = [
            f"Status: {self.status}. {self.reason}".strip(),
            "rho correlates log2 MICs within components, and phi being in the upper ones. Intervals are 95%.",
        ]
        return Page(title, shown, [""] * len(shown), remarks, len(shown))
