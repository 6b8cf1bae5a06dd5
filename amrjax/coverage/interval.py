"""Credible intervals from draws."""

from dataclasses import dataclass

import numpy as np

from amrjax import options
from amrjax.coverage.draws import Draws, ranked


@dataclass(frozen=True)
class Interval:
    """A credible interval's probability and side."""

    mass: float
    side: str

    @classmethod
    def of(cls, conf_interval: float, interval_side: str) -> "Interval":
        side = options.choice("interval_side", interval_side, ("two-sided", "left", "right"))
        return cls(options.proportion("conf_interval", conf_interval), side)

    @property
    def tail(self) -> float:
        return (1 - self.mass) / (2 if self.side == "two-sided" else 1)

    def both_tails(self, draws: Draws) -> np.ndarray:
        """Return the two quantiles of ``draws`` along the last axis, which this may reorder."""
        last = draws.shape[-1] - 1
        below, share = np.divmod(np.array([self.tail, 1 - self.tail]) * last, 1)
        found = ranked(draws, [min(int(rank), last) for rank in (*below, *below + 1)]).astype(float)
        return found[..., :2] + share * (found[..., 2:] - found[..., :2])

    def ends(self, tails: np.ndarray, lowest: float, highest: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends. A one-sided interval runs to the limit of the scale."""
        lower, upper = np.moveaxis(tails.clip(lowest, highest), -1, 0)
        return np.where(self.side == "right", lowest, lower), np.where(self.side == "left", highest, upper)
