"""Whether the mixture finds a known truth: the paper's Table 3, calibration, and false components."""

from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.stats import chisquare

import amrjax
from amrjax.mixture import Priors, Separated
from amrjax.mixture.model.priors import ClassWeights, upper_shares
from benchmarks.reference import reference_file

# The paper does not give scenario 2's parameters. Ours is scenario 1 with weaker correlations.
SCENARIOS = {
    "1": {"rho": 0.6306, "phi": 0.9662},
    "2": {"rho": 0.3, "phi": 0.9},
    "3": {"rho": 0.0, "phi": 0.0},
}
PAPER = {
    "1": {"rho": 0.6304, "phi": 0.9461, "rmse_rho": 0.0407, "rmse_phi": 0.0276, "spearman_phi": 0.6302},
    "3": {"rho": -0.0074, "phi": 0.0174, "rmse_rho": 0.0592, "rmse_phi": 0.0449, "spearman_phi": 0.0055},
}


def _screen(tables: list[pd.DataFrame], **options: Any) -> Any:
    return amrjax.screen_mdr(
        pd.concat([table.assign(set=i) for i, table in enumerate(tables)]), by="set", **options
    )


def table_3(sets: int, device: str | None) -> dict[str, Any]:
    figures = {}
    for name, truth in SCENARIOS.items():
        tables = [
            amrjax.simulate_mics(**truth, resistant_from=32, seed=1000 * int(name) + i) for i in range(sets)
        ]
        rows = _screen(tables, priors="paper", device=device).table
        row = {"truth": truth, "paper": PAPER.get(name), "ok": int((rows["status"] == "ok").sum())}
        for parameter, value in truth.items():
            row[parameter], row[f"se_{parameter}"] = rows[parameter].mean(), rows[parameter].sem()
            row[f"rmse_{parameter}"] = np.sqrt(((rows[parameter] - value) ** 2).mean())
            row[f"spearman_{parameter}"] = rows[f"spearman_{parameter}"].mean()
        figures[name] = row
    return figures


def calibration(sets: int, device: str | None) -> dict[str, Any]:
    """Simulation-based calibration: a truth drawn from the prior has a uniform rank among the draws."""
    import numpyro.distributions as dist

    # The default prior of the means is placed by the data, so a fixed one of its form stands in.
    mu = Separated(dist.Normal(0.0, 1.0), dist.LogNormal(np.log(5), 0.4))
    priors = Priors(mu, dist.LogNormal(np.log(0.7), 0.4), dist.Uniform(-1.0, 1.0), dist.Beta(0.5, 0.5))
    ranks: dict[str, list[int]] = {"rho": [], "phi": []}
    for seed in range(sets):
        with jax.enable_x64(True):
            keys = jax.random.split(jax.random.key(seed), 4)
            weights = np.asarray(ClassWeights(priors.p).sample(keys[0]))
            p, rho = np.asarray(upper_shares(weights)), float(priors.rho.sample(keys[1]))
            truth = {"rho": rho, "phi": (weights[3] - p.prod()) / np.sqrt(np.prod(p * (1 - p)))}
            shape = {
                "mu": np.asarray(mu.sample(keys[2], (2,))),
                "sigma": np.asarray(priors.sigma.sample(keys[3], (2,))),
            }
        table = amrjax.simulate_mics(300, **truth, **shape, p=p, panel=(0.5, 32), seed=seed)
        fit = amrjax.fit_mdr(
            table, ["AMC", "CEP"], priors=priors, warmup=200, draws=400, seed=seed, device=device
        )
        # Leaving out a data set on its readings alone does not disturb the ranks.
        for name, value in truth.items() if fit.summary["ess"].notna().any() else ():
            ranks[name].append(int((fit.posterior[name].to_numpy().ravel()[::16][:99] < value).sum()))
    bins = {name: np.bincount(np.array(drawn) // 10, minlength=10) for name, drawn in ranks.items()}
    return {
        name: {"deciles": counts.tolist(), "p_uniform": chisquare(counts).pvalue}
        for name, counts in bins.items()
    }


def false_components(sets: int, device: str | None) -> dict[str, Any]:
    """The second drug has one component, of any usual width and place on the panel."""
    rng = np.random.default_rng(0)
    tables = [
        amrjax.simulate_mics(
            int(rng.choice([200, 500, 2000])),
            mu=((0, 4), (centre, centre)),
            sigma=(0.5, rng.uniform(0.4, 1.4)),
            rho=rng.uniform(0, 0.6),
            phi=0,
            seed=seed,
        )
        for seed, centre in enumerate(rng.uniform(-1, 4, sets))
    ]
    rows = _screen(tables, device=device).table
    return {
        "sets": sets,
        "report_phi": int(rows["phi"].notna().sum()),
        "status": rows["status"].value_counts().to_dict(),
    }


def agreement(quick: bool, device: str | None) -> list[dict[str, Any]]:
    """Stan's posteriors, the paper's priors, the default ones, and float32, on the same data."""
    cases = [("simulated", amrjax.simulate_mics(500 if quick else 10**6), ["AMC", "CEP"], None)]
    if not quick and (file := reference_file("expected/mdr_posteriors.csv")):
        for row in pd.read_csv(file).query("program == 'marginalised'").itertuples():
            stan = {"rho": [row.rho, row.rho_sd], "phi": [row.phi, row.phi_sd]}
            cases.append(
                (row.file, amrjax.read(reference_file(f"data/{row.file}")), [row.drug_1, row.drug_2], stan)
            )
    ways = (
        {"default": {}}
        if quick
        else {"paper": {"priors": "paper"}, "default": {}, "float32": {"precision": "float32"}}
    )
    return [
        {"data": name, "stan": stan}
        | {
            way: amrjax.fit_mdr(table, drugs, device=device, **options)
            .summary.loc[["rho", "phi"], ["mean", "sd"]]
            .T.to_dict("list")
            for way, options in ways.items()
        }
        for name, table, drugs, stan in cases
    ]


def run(quick: bool, device: str | None) -> dict[str, Any]:
    sets = 2 if quick else 100
    return {
        "agreement": agreement(quick, device),
        "table_3": table_3(sets, device),
        "false_components": false_components(sets, device),
        "calibration": calibration(sets, device),
    }
