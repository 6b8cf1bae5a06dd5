"""The mixture's speed: against Stan, against the number of isolates, and as a screen."""

import time
from functools import partial
from statistics import median
from typing import Any

import jax.monitoring
import pandas as pd

import amrjax
from amrjax.mixture.drug_set import DrugSet, readings_of
from amrjax.runtime.devices import find_device
from benchmarks import stan
from benchmarks.reference import reference_file
from benchmarks.timing import seconds, side_by_side

DRUGS = ["AMC", "CEP"]


def against_stan(quick: bool, device: str | None) -> dict[str, Any]:
    file = reference_file("data/simulated/scenario1.csv")
    table = amrjax.read(file) if file else amrjax.simulate_mics()
    fit = partial(amrjax.fit_mdr, table, DRUGS, priors="paper", device=device, progress=False)

    def ours(seed: int) -> dict[str, float]:
        start = time.perf_counter()
        return stan.efficiency(fit(seed=seed).summary, time.perf_counter() - start)

    figures: dict[str, Any] = {"data": file.name if file else "simulated", "first_call_seconds": seconds(fit)}
    baseline = partial(
        stan.sample, cells=DrugSet.of(*readings_of(table, DRUGS)).cells, warmup=500, draws=1000
    )
    with_stan = stan.version() is not None and not quick
    runs: dict[str, list[dict[str, float]]] = {"amrjax": [], "marginalised": [], "latent": []}
    for seed in range(1, 2 if quick else 4):
        runs["amrjax"].append(ours(seed))
        runs["marginalised"] += [baseline("marginalised", seed=seed)] if with_stan else []
    runs["latent"] += [baseline("latent", seed=1)] if with_stan else []
    rates = {name: median(run["ess_per_second"] for run in each) for name, each in runs.items() if each}
    return figures | {
        "cmdstan": stan.version(),
        "runs": runs,
        "ess_per_second": rates,
        "times_faster": {name: rates["amrjax"] / rate for name, rate in rates.items() if name != "amrjax"},
    }


def by_size(quick: bool, device: str | None) -> dict[str, float]:
    tables = {str(n): amrjax.simulate_mics(n) for n in ((500,) if quick else (5000, 10**6))}
    ways = {
        n: partial(amrjax.fit_mdr, table, DRUGS, device=device, progress=False) for n, table in tables.items()
    }
    side_by_side(ways, 1)
    return side_by_side(ways, 1 if quick else 5)


def screen(quick: bool, device: str | None) -> dict[str, Any]:
    sites = [
        amrjax.simulate_mics(rho=0.004 * site, phi=0.6, seed=site).assign(site=site)
        for site in range(2 if quick else 200)
    ]
    run = partial(amrjax.screen_mdr, by="site", device=device, progress=False)
    compiled: list[str] = []
    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: compiled.append(event))
    run(pd.concat(sites[:2]))
    times = {"screen": seconds(partial(run, pd.concat(sites)))}
    figures: dict[str, Any] = {
        "fits": len(sites),
        "programs": sum("backend_compile" in event for event in compiled),
    }
    fit = partial(amrjax.fit_mdr, drugs=DRUGS, device=device, progress=False)
    times["loop"] = seconds(lambda: list(map(fit, sites)))
    some = sites[::5]
    shorter = seconds(lambda: [fit(site, warmup=200, draws=400) for site in some])
    times["loop_with_the_screens_chains"] = shorter * len(sites) / len(some)
    on_cpu, figures["seconds_per_fit_by_batch"] = find_device(device).platform == "cpu", {}
    for batch in () if quick else (1, 2) if on_cpu else (16, 100):
        table = pd.concat(sites[: 4 if on_cpu else 200])
        run(pd.concat(sites[:1]), batch=batch)
        figures["seconds_per_fit_by_batch"][batch] = (
            seconds(partial(run, table, batch=batch)) / table["site"].nunique()
        )
    return figures | {"seconds": times}


def run(quick: bool, device: str | None) -> dict[str, Any]:
    return {"seconds_by_isolates": by_size(quick, device), "against_stan": against_stan(quick, device)}
