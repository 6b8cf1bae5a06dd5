"""`simulate_mics`: readings drawn from the mixture."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from amrjax import options
from amrjax.errors import InputError
from amrjax.isolates import read


def simulate_mics(
    n: int = 498,
    *,
    drugs: Sequence[str] = ("AMC", "CEP"),
    mu: ArrayLike = ((-0.5273, 3.8115), (0.5793, 4.1723)),
    sigma: ArrayLike = (0.5012, 0.6694),
    rho: float = 0.6306,
    p: ArrayLike = (0.1145, 0.113),
    phi: float = 0.9662,
    panel: ArrayLike = (0.5, 32),
    resistant_from: ArrayLike | None = None,
    organism: str = "Salmonella enterica",
    seed: int = 0,
) -> pd.DataFrame:
    """Draw two drugs' censored MICs from the model. The defaults are the paper's first scenario.

    An option of each drug may be given once for both.

    Parameters
    ----------
    n : int
    drugs : two str
    mu : array of shape (2, 2)
        Each drug's lower and upper mean, in log2 mg/L.
    sigma : two float
    rho : float
        The correlation of latent MICs within a class.
    p : two float
        Each drug's share in its upper component.
    phi : float
        The correlation of the two drugs' components. ``p`` limits its range.
    panel : array of shape (2, 2)
        Each drug's lowest and highest concentration, in mg/L. They are rounded to powers of two.
    resistant_from : two float, optional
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
    if isinstance(drugs, str) or len(drugs) != 2 or drugs[0] == drugs[1]:
        raise InputError(f"drugs must name two different drugs, not {drugs!r}.")
    means, sds, shares = _numbers("mu", mu, (2, 2)), _numbers("sigma", sigma, (2,)), _numbers("p", p, (2,))
    ends, correlation = _numbers("panel", panel, (2, 2)), _numbers("rho", rho, ())
    for name, value, holds, rule in (
        ("mu", mu, means[:, 0] <= means[:, 1], "give each drug's lower mean first"),
        ("sigma", sigma, sds > 0, "be positive"),
        ("rho", rho, abs(correlation) < 1, "lie between -1 and 1"),
        ("p", p, (shares >= 0) & (shares <= 1), "lie from 0 to 1"),
        ("panel", panel, (ends[:, 0] > 0) & (ends[:, 0] <= ends[:, 1]), "be positive, the lowest first"),
    ):
        if not np.all(holds):
            raise InputError(f"{name} must {rule}, not {value!r}.")
    spread, apart = np.sqrt(np.prod(shares * (1 - shares))), shares.prod()
    joint, limits = (
        apart + _numbers("phi", phi, ()) * spread,
        np.array([max(shares.sum() - 1, 0), shares.min()]),
    )
    if not limits[0] - 1e-12 <= joint <= limits[1] + 1e-12:
        low, high = (limits - apart) / spread
        raise InputError(f"With p={p!r}, phi must lie from {low:.3f} to {high:.3f}, not {phi!r}.")

    # On the unit line, each drug is upper along a stretch of length p. The two overlap by `joint`.
    place, start = rng.random(n), shares[0] - joint
    upper = place < shares[0], (place >= start) & (place < start + shares[1])
    noise = rng.multivariate_normal([0, 0], np.where(np.eye(2), 1, correlation), n, method="cholesky")
    table = {"organism": pd.Categorical.from_codes(np.zeros(n, int), [organism])}
    for d, drug in enumerate(drugs):
        lowest, highest = np.round(np.log2(ends[d])).astype(int)
        reading = np.ceil(means[d, upper[d].astype(int)] + sds[d] * noise[:, d]).clip(lowest, highest + 1)
        labels = [np.format_float_positional(2.0**y, trim="-") for y in range(lowest, highest + 1)]
        labels = [f"<={labels[0]}", *labels[1:], f">{labels[-1]}"]
        if resistant_from is not None:
            resistant = 2 ** (reading + 0.1) >= _numbers("resistant_from", resistant_from, (2,))[d]
            table[drug] = pd.Categorical.from_codes(resistant.astype(int), ["S", "R"])
        table[f"{drug}_mic"] = pd.Categorical.from_codes((reading - lowest).astype(int), labels)
    return read(pd.DataFrame(table))


def _numbers(name: str, value: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray_chkfinite(value, float), shape)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be finite numbers of shape {shape}, not {value!r}.") from None
