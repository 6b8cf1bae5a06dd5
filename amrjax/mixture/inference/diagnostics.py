"""Rank-normalised R-hat and effective sample size (Vehtari and others, 2021)."""

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Replace ``[chains, draws, parameters]`` by the scores of each parameter's pooled ranks."""
    ranks = pd.DataFrame(draws.reshape(-1, draws.shape[-1])).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def summarise(draws: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return a row for each ``[chains, draws]`` array: mean, sd, 95% interval, bulk ESS and R-hat."""
    values = np.stack(list(draws.values()), axis=-1)
    pooled, half = values.reshape(-1, len(draws)), values.shape[1] // 2
    split = np.concatenate([values[:, :half], values[:, -half:]])
    lower, median, upper = np.quantile(pooled, [0.025, 0.5, 0.975], axis=0)
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - median))
    with np.errstate(invalid="ignore", divide="ignore"):  # a stuck chain has no variance
        ess, r_hat = effective_sample_size(bulk), np.maximum(gelman_rubin(bulk), gelman_rubin(folded))
    most = len(pooled) * np.log10(len(pooled))
    columns = {
        "mean": pooled.mean(axis=0),
        "sd": pooled.std(axis=0, ddof=1),
        "lower": lower,
        "upper": upper,
        "ess": np.where(ess < 0, most, np.minimum(ess, most)),
        "r_hat": r_hat,
    }
    return pd.DataFrame(columns, index=list(draws))


def shortfall(summary: pd.DataFrame, diverging: np.ndarray) -> str:
    """Say how the rows of ``summary`` fall short of convergence, or nothing if they do not.

    The limits are an ESS of 400 and an R-hat of 1.01, eased to 100 and 1.04 for runs of under 1,000 draws.
    """
    needed = 400 if diverging.size >= 1000 else 100
    ess, r_hat = summary["ess"].fillna(0), summary["r_hat"].fillna(np.inf)
    if (r_hat >= 1 + 4 / needed).any():
        return f"The chains disagree on {r_hat.idxmax()} (R-hat {r_hat.max():.3f})."
    if (ess < needed).any():
        return f"{ess.idxmin()} has {ess.min():.0f} effective draws, and {needed:.0f} are needed."
    if len(summary) and diverging.mean() >= 0.005:
        return f"{diverging.mean():.1%} of the draws diverged."
    return ""
