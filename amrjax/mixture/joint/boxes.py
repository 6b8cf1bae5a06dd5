"""Counts of three or more drugs' readings, laid out for the likelihood."""

from typing import Any, NamedTuple

import numpy as np

from amrjax.errors import InputError
from amrjax.mixture.cells import Counts
from amrjax.runtime.chunks import pad

_SIZES = (8192, 65536)  # padding costs no time, so two sizes serve
_SETS, _POINTS = 256, 256


class Boxes(NamedTuple):
    """`Counts` in blocks that are worked on together, padded with counts of zero, and the rule to use."""

    counts: Any  # [blocks, cells]
    log_shares: Any  # of the isolates: probabilities are measured from them, for float32's sake
    bounds: Any  # [blocks, 2, drugs, cells]
    reference: Any  # see `Counts.reference`
    points: Any  # [sets, drugs - 1, points], in the unit cube
    slack: Any  # a factor on every tolerance

    @classmethod
    def of(cls, cells: Counts, *, width: int = 64, finer: int = 0) -> "Boxes":
        """Lay out ``cells``. Each step ``finer`` doubles the points, and divides tolerances by three."""
        from scipy.stats import qmc  # slow to import, and pairs never need it

        count, drugs = cells.bounds.shape[:2]
        if count > _SIZES[-1]:
            raise InputError(f"The readings form {count:,} distinct cells; the limit is {_SIZES[-1]:,}.")
        size = next(size for size in _SIZES if size >= count)
        counts = np.pad(cells.counts, (0, size - count)).reshape(-1, width).astype(float)
        return cls(
            counts,
            np.log(counts.clip(1) / counts.sum()),
            pad(cells.bounds, size).reshape(-1, width, drugs, 2).transpose(0, 3, 2, 1),
            cells.reference(),
            qmc.Sobol(drugs - 1, seed=0)
            .random(_SETS * _POINTS << finer)
            .reshape(_SETS, -1, drugs - 1)
            .swapaxes(1, 2),
            3.0**-finer,
        )
