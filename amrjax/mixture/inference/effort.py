"""How long a fit's chains run: until they have converged, and little longer."""

from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from amrjax.mixture.inference.diagnostics import COLUMNS
from amrjax.report import Decimal, Note, note

_ACCEPT = 0.85, 0.95, 0.98  # of each attempt
_FIRST_DRAWS, _MOST_DRAWS = 1000, 4000  # of all chains together, unless the user sets them
_LEAST_ROOM = 1024  # for a chain's draws, so that shorter chains compile nothing anew
_LEAST_GROWTH = 1.3  # of the draws, from one check to the next
_HOPE = 3  # times the most draws: the need is only roughly known, so chains that seem to need this run on
_MOST_DIVERGENT = 0.005


class Fault(NamedTuple):
    """Why a fit has not converged, and about how many times its draws would mend that."""

    reason: Note
    growth: float
    diverged: bool  # which no number of draws would mend


def convergence_fault(rows: list[str], estimates: np.ndarray, divergences: int, draws: int) -> Fault | None:
    """Say how these rows of a summary fall short, if they do. ``draws`` are of all the chains.

    The limits are a bulk and a tail ESS of 400 and an R-hat of 1.01, eased to 100 and 1.04 under 1,000 draws.
    """
    if not rows:
        return None
    needed, columns = 400 if draws >= 1000 else 100, dict(zip(COLUMNS, estimates.T, strict=True))
    ess, r_hat = (
        np.fmax(np.minimum(columns["ess"], columns["ess_tail"]), 0),
        np.fmin(columns["r_hat"], np.inf),
    )
    few, apart, share = ess.argmin(), r_hat.argmax(), divergences / draws
    if r_hat[apart] >= 1 + 4 / needed:
        reason = note("mdr_chains_disagree", row=rows[apart], r_hat=Decimal(float(r_hat[apart]), ".3f"))
    elif ess[few] < needed:
        reason = note("mdr_few_draws", row=rows[few], ess=int(ess[few]), needed=needed)
    elif share >= _MOST_DIVERGENT:
        reason = note("mdr_diverged", share=Decimal(share, ".1%"))
    else:
        return None
    return Fault(reason, needed * max(1 / max(ess[few], 1), (r_hat[apart] - 1) / 4), share >= _MOST_DIVERGENT)


@dataclass(frozen=True)
class Effort:
    """What each chain of a fit is asked for."""

    warmup: int
    draws: int
    most_draws: int
    thin: int = 1  # one iteration in so many is kept
    attempt: int = 0

    @property
    def accept(self) -> float:
        return _ACCEPT[self.attempt]

    @property
    def pull(self) -> float:
        """See `nuts.Plan`. A posterior that failed the first attempt is far from normal."""
        return float(self.attempt == 0)

    @property
    def room(self) -> int:
        """The draws that each chain keeps space for."""
        return max(_LEAST_ROOM, 1 << (self.most_draws - 1).bit_length())

    @property
    def iterations(self) -> int:
        return self.warmup + self.draws * self.thin

    def after(self, fault: Fault) -> "Effort | None":
        """Let the chains run on if that may be enough. Else try again with shorter steps, or give up."""
        wanted = self.draws * max(fault.growth, _LEAST_GROWTH)
        if not fault.diverged and self.draws < self.most_draws and wanted < _HOPE * self.most_draws:
            return replace(self, draws=min(ceil(wanted), self.most_draws))
        if self.attempt == len(_ACCEPT) - 1:
            return None
        # Shorter steps may be all that is needed, where the chains can run on afterwards.
        thin = self.thin if fault.diverged and self.draws < self.most_draws else 2 * self.thin
        return replace(self, warmup=2 * self.warmup, thin=thin, attempt=self.attempt + 1)


def first_effort(chains: int, warmup: int, draws: int | None) -> Effort:
    """``draws`` are exactly what each chain keeps, or None for as many as are needed."""
    least, most = (draws or ceil(total / chains) for total in (_FIRST_DRAWS, _MOST_DRAWS))
    return Effort(warmup, least, most)
