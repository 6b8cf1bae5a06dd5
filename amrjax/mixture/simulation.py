"""`simulate_mics`: readings drawn from the mixture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from amrjax import options
from amrjax.errors import InputError
from amrjax.isolates import read
from amrjax.mixture.structure import structure_of


def simulate_mics(
    n: int = 498,
    *,
    drugs: Sequence[str] = ("AMC", "CEP"),
    mu: ArrayLike = ((-0.5273, 3.8115), (0.5793, 4.1723)),
    sigma: ArrayLike = (0.5012, 0.6694),
    rho: ArrayLike = 0.6306,
    p: ArrayLike = (0.1145, 0.113),
    phi: float = 0.9662,
    weights: ArrayLike | None = None,
    panel: ArrayLike = (0.5, 32),
    resistant_from: ArrayLike | None = None,
    organism: str = "Salmonella enterica",
    seed: int = 0,
) -> pd.DataFrame:
    """Draw censored MICs from the model. The defaults are the paper's first scenario.

    An option of each drug may be given once for all. More than two drugs need their own ``mu``, ``sigma``
    and ``weights``.

    Parameters
    ----------
    n : int
    drugs : list of str
    mu : array of shape (drugs, 2)
        Each drug's lower and upper mean, in log2 mg/L.
    sigma : array of shape (drugs,)
    rho : float or array of shape (drugs, drugs)
        The correlation of latent MICs within a class.
    p : two float
        Each drug's share in its upper component.
    phi : float
        The correlation of the two drugs' components. ``p`` limits its range.
    weights : array of shape (2 ** drugs,), optional
        In place of ``p`` and ``phi``, the share of each class: 000, 001, 010 and so on, with 1 for upper.
    panel : array of shape (drugs, 2)
        Each drug's lowest and highest concentration, in mg/L. They are rounded to powers of two.
    resistant_from : array of shape (drugs,), optional
        Add S and R columns, with R from this MIC.
    organism : str
    seed : int

    Returns
    -------
    DataFrame
        A canonical table.

    Examples
    --------
    >>> simulate_mics(3, p=0.5, phi=0.2)
                  organism AMC_mic CEP_mic
    0  Salmonella enterica ...
    """
    n, rng = options.whole_number("n", n, 1, 100_000_000), np.random.default_rng(options.random_seed(seed))
    if isinstance(drugs, str) or not 2 <= len(set(drugs)) == len(drugs):
        raise InputError(f"drugs must name two different drugs or more, not {drugs!r}.")
    count = len(drugs)
    means, sds = _numbers("mu", mu, (count, 2)), _numbers("sigma", sigma, (count,))
    ends = _numbers("panel", panel, (count, 2))
    correlation = np.where(np.eye(count), 1, _numbers("rho", rho, (count, count)))
    proper = np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-12
    for name, value, holds, rule in (
        ("mu", mu, means[:, 0] <= means[:, 1], "give each drug's lower mean first"),
        ("sigma", sigma, sds > 0, "be positive"),
        ("rho", rho, proper, "lie between -1 and 1, and form a correlation matrix"),
        ("panel", panel, (ends[:, 0] > 0) & (ends[:, 0] <= ends[:, 1]), "be positive, the lowest first"),
    ):
        if not np.all(holds):
            raise InputError(f"{name} must {rule}, not {value!r}.")
    if weights is None and count == 2:
        upper = _pair_classes(p, phi, rng.random(n))
    else:
        shares = _numbers("weights", weights, (2**count,))
        if (shares < 0).any() or not np.isclose(shares.sum(), 1):
            raise InputError(f"weights must be shares that sum to 1, not {weights!r}.")
        upper = structure_of(count).upper[rng.choice(len(shares), n, p=shares / shares.sum())].T
    noise = rng.multivariate_normal(np.zeros(count), correlation, n, method="cholesky")
    table = {"organism": pd.Categorical.from_codes(np.zeros(n, int), [organism])}
    for d, drug in enumerate(drugs):
        lowest, highest = np.round(np.log2(ends[d])).astype(int)
        reading = np.ceil(means[d, upper[d].astype(int)] + sds[d] * noise[:, d]).clip(lowest, highest + 1)
        labels = [np.format_float_positional(2.0**y, trim="-") for y in range(lowest, highest + 1)]
        labels = [f"<={labels[0]}", *labels[1:], f">{labels[-1]}"]
        if resistant_from is not None:
            resistant = 2 ** (reading + 0.1) >= _numbers("resistant_from", resistant_from, (count,))[d]
            table[drug] = pd.Categorical.from_codes(resistant.astype(int), ["S", "R"])
        table[f"{drug}_mic"] = pd.Categorical.from_codes((reading - lowest).astype(int), labels)
    return read(pd.DataFrame(table))


def _pair_classes(p: ArrayLike, phi: float, uniform: np.ndarray) -> np.ndarray:
    """On the unit line, each drug is upper along a stretch of length p. ``phi`` sets their overlap."""
    shares = _numbers("p", p, (2,))
    if not ((shares >= 0) & (shares <= 1)).all():
        raise InputError(f"p must lie from 0 to 1, not {p!r}.")
    spread, independent = np.sqrt(np.prod(shares * (1 - shares))), shares.prod()
    both_upper = independent + _numbers("phi", phi, ()) * spread
    limits = np.array([max(shares.sum() - 1, 0), shares.min()])
    if not limits[0] - 1e-12 <= both_upper <= limits[1] + 1e-12:
        low, high = (limits - independent) / spread
        raise InputError(f"With p={p!r}, phi must lie from {low:.3f} to {high:.3f}, not {phi!r}.")
    start = shares[0] - both_upper
    return np.stack([uniform < shares[0], (uniform >= start) & (uniform < start + shares[1])])


def _numbers(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray_chkfinite(value, float), shape)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be finite numbers of shape {shape}, not {value!r}.") from None
