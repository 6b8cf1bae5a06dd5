"""The mixture against other ways to fit it: Stan, a loop of single fits, and batches of other sizes."""

import time
from functools import partial
from statistics import median
from typing import Any

import amrjax
from amrjax.mixture.drug_set import DrugSet, readings_of
from amrjax.runtime.devices import find_device
from benchmarks import stan
from benchmarks.mixture import DRUGS, sites
from benchmarks.reference import reference_file
from benchmarks.timing import seconds


def against_stan(quick: bool, device: str | None) -> dict[str, Any]:
    if not quick and stan.version() is None:
        return {"missing": "skipped: CmdStan is not installed"}
    file = reference_file("data/simulated/scenario1.csv")
    table = amrjax.read(file) if file else amrjax.simulate_mics()
    fit = partial(amrjax.fit_mdr, table, DRUGS, priors="paper", device=device, progress=False)

    def ours(seed: int) -> dict[str, float]:
        start = time.perf_counter()
        return stan.efficiency(fit(seed=seed).summary, time.perf_counter() - start)

    figures: dict[str, Any] = {"data": file.name if file else "simulated", "first_call_seconds": seconds(fit)}
    baseline = partial(
        stan.sample, cells=DrugSet.from_readings(*readings_of(table, DRUGS)).cells, warmup=500, draws=1000
    )
    runs: dict[str, list[dict[str, float]]] = {"amrjax": [], "marginalised": [], "latent": []}
    for seed in range(1, 2 if quick else 4):
        runs["amrjax"].append(ours(seed))
        runs["marginalised"] += [baseline("marginalised", seed=seed)] if not quick else []
    runs["latent"] += [baseline("latent", seed=1)] if not quick else []
    rates = {name: median(run["ess_per_second"] for run in each) for name, each in runs.items() if each}
    figures |= {
        "cmdstan": stan.version(),
        "runs": runs,
        "ess_per_second": rates,
        "times_faster": {name: rates["amrjax"] / rate for name, rate in rates.items() if name != "amrjax"},
    }
    return {"against_stan": figures}


def batching(quick: bool, device: str) -> dict[str, Any]:
    fits, on_cpu = 2 if quick else 200, find_device(device).platform == "cpu"
    table, run = sites(fits), partial(amrjax.screen_mdr, by="site", device=device, progress=False)
    each = [site for _, site in table.groupby("site")]
    fit = partial(amrjax.fit_mdr, drugs=DRUGS, device=device, progress=False)
    run(each[0])
    fit(each[0])
    shorter = seconds(lambda: [fit(site, warmup=200, draws=400) for site in each[::5]])
    times = {
        "screen": seconds(partial(run, table)),
        "loop": seconds(lambda: list(map(fit, each))),
        "loop_with_the_screens_chains": shorter * fits / len(each[::5]),
    }
    by_batch, count = {}, 4 if on_cpu else fits
    for batch in () if quick else (1, 2) if on_cpu else (16, 100):
        run(each[0], batch=batch)
        by_batch[batch] = seconds(partial(run, table[table["site"] < count], batch=batch)) / count
    return {"fits": fits, "seconds": times, "seconds_per_fit_by_batch": by_batch}
