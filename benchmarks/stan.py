"""The two Stan baselines, written from the model's description. They need CmdStan and cmdstanpy."""

import logging
import shutil
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from amrjax.mixture.cells import CellCounts
from amrjax.mixture.inference.diagnostics import COLUMNS, summarise
from amrjax.runtime.chunks import cores


def version() -> str | None:
    """Return CmdStan's version, or None if it is not installed."""
    try:
        import cmdstanpy

        return ".".join(map(str, cmdstanpy.cmdstan_version() or ())) or None
    except ImportError:
        return None


def _starts(cells: CellCounts) -> dict[str, Any]:
    """Start from a hard classification of the readings, as the paper does."""
    values = np.repeat(cells.midpoints, cells.counts, axis=0)
    upper = values > np.array([margin.splits[0] for margin in cells.margins])
    mu = np.stack([values.mean(axis=0, where=side) for side in (~upper, upper)], axis=1)
    residual, p = values - np.where(upper, mu[:, 1], mu[:, 0]), upper.mean(axis=0)
    place = np.clip(upper.all(axis=1).mean() / p.min(), 0.05, 0.95)
    rho = np.corrcoef(residual.T)[0, 1]
    return {"mu": mu, "sigma": residual.std(axis=0), "rho": rho, "p": p, "place": place, "latent": values}


def sample(name: str, cells: CellCounts, *, warmup: int, draws: int, seed: int) -> dict[str, Any]:
    """Run four chains of a model on all cores. Compiling, and reading the draws, are not timed."""
    from cmdstanpy import CmdStanModel

    logging.getLogger("cmdstanpy").disabled = True
    folder = shutil.copytree(
        Path(__file__).parent / "stan_models", user_cache_path("amrjax") / "stan", dirs_exist_ok=True
    )
    model = CmdStanModel(stan_file=Path(folder, f"{name}.stan"), stanc_options={"O1": True})
    bounds = np.repeat(cells.bounds, cells.counts, axis=0) if name == "latent" else cells.bounds
    start = time.perf_counter()
    fit = model.sample(
        {"N": len(bounds), "low": bounds[..., 0], "high": bounds[..., 1], "count": cells.counts},
        chains=4,
        parallel_chains=cores(),
        iter_warmup=warmup,
        iter_sampling=draws,
        metric="diag_e" if name == "latent" else "dense_e",
        inits=_starts(cells),
        seed=seed,
        show_progress=False,
    )
    seconds = time.perf_counter() - start
    names = [
        column
        for column in fit.column_names
        if column.split("[")[0] in ("mu", "sigma", "rho", "p", "phi", "joint_upper")
    ]
    sampled = fit.draws()[..., list(map(fit.column_names.index, names))].T
    with jax.enable_x64(True):
        summary = np.asarray(summarise(jnp.asarray(sampled), jnp.asarray(draws)))
    return efficiency(pd.DataFrame(summary, names, COLUMNS), seconds)


def efficiency(summary: Any, seconds: float) -> dict[str, float]:
    """Return the worst parameter's effective draws per second, with the estimates."""
    ess = summary["ess"].min()
    figures = {
        "seconds": seconds,
        "ess": ess,
        "ess_per_second": ess / seconds,
        "r_hat": summary["r_hat"].max(),
    }
    return figures | summary.loc[["rho", "phi"], "mean"].to_dict()
