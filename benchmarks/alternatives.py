"""The mixture against other ways to fit it: Stan, a loop of single fits, and batches of other sizes."""

import time
from functools import partial
from statistics import median
from typing import Any

import amrjax
from amrjax.mixture.drug_set import DrugSet, readings_of
from benchmarks import stan
from benchmarks.mixture import DRUGS, sites
from benchmarks.reference import reference_file
from benchmarks.timing import seconds, side_by_side


def against_latent_stan(quick: bool, device: str | None) -> dict[str, Any]:
    return against_stan(quick, device, program="latent")


def against_stan(quick: bool, device: str | None, program: str = "marginalised") -> dict[str, Any]:
    if not quick and stan.version() is None:
        return {"missing": "skipped: CmdStan is not installed"}
    file = reference_file("data/simulated/scenario1.csv")
    table = amrjax.read(file) if file else amrjax.simulate_mics()
    fit = partial(amrjax.fit_mdr, table, DRUGS, priors="paper", warmup=500, device=device, progress=False)

    def ours(seed: int) -> dict[str, float]:
        start = time.perf_counter()
        return stan.efficiency(fit(seed=seed).summary, time.perf_counter() - start)

    figures: dict[str, Any] = {"data": file.name if file else "simulated", "first_call_seconds": seconds(fit)}
    baseline = partial(
        stan.sample, cells=DrugSet.from_readings(*readings_of(table, DRUGS)).cells, warmup=500, draws=1000
    )
    runs: dict[str, list[dict[str, float]]] = {"amrjax": [], program: []}
    for seed in range(1, 2 if quick else 4):
        runs["amrjax"].append(ours(seed))
        if not quick and (seed == 1 or program == "marginalised"):  # the other takes ten minutes
            runs[program].append(baseline(program, seed=seed))
    rates = {name: median(run["ess_per_second"] for run in each) for name, each in runs.items() if each}
    figures |= {
        "cmdstan": stan.version(),
        "runs": runs,
        "ess_per_second": rates,
        "times_faster": {name: rates["amrjax"] / rate for name, rate in rates.items() if name != "amrjax"},
    }
    return {"against_stan": figures}


def batching(quick: bool, device: str) -> dict[str, Any]:
    fits = 2 if quick else 64
    table, run = sites(fits), partial(amrjax.screen_mdr, by="site", device=device, progress=False)
    each = [site for _, site in table.groupby("site")]
    fit = partial(amrjax.fit_mdr, drugs=DRUGS, device=device, progress=False)
    ways = {"screen": partial(run, table), "loop": lambda: list(map(fit, each))}
    if not quick:
        ways["batch_of_8"] = partial(run, table, batch=8)
    side_by_side(ways, 1)  # compiles
    return {"fits": fits, "seconds": side_by_side(ways, 1)}
