"""WISCA from DataFrame to table, by the number and the shape of strata, and with comparison and pooling."""

import time
from functools import partial

import numpy as np
import pandas as pd

import amrjax
from amrjax.reference import all_organisms
from benchmarks import truths
from benchmarks.clocks import warm
from benchmarks.ladders import Case
from benchmarks.timing import Figures
from benchmarks.wisca_baselines import numpy_ends, published_shapes, stock_seconds, threaded_seconds

DRUGS = ["AMC", "TZP", "CRO", "MEM", "CIP", "GEN", "SXT"]
REGIMENS = [*DRUGS, "AMC + GEN", "CRO + CIP", "TZP + GEN"]
DRAWS = 1000
BASELINE_DRAWS = 10**7  # about a second of NumPy's time


def lab_table(pathogens: np.ndarray, isolates_each: int, seed: int = 0) -> pd.DataFrame:
    """Return a shuffled table of text, with ``pathogens[s]`` species in stratum s and a tenth blank."""
    rng = np.random.default_rng(seed)
    names = [each.name for each in all_organisms() if each.rank == "species" and each.kingdom == "Bacteria"]
    stratum = np.repeat(np.arange(len(pathogens), dtype=np.int32), pathogens * isolates_each)
    place = np.arange(len(stratum)) - np.searchsorted(stratum, stratum)
    # Every species appears once, and the rest of the isolates have a long tail.
    organism = np.where(place < pathogens[stratum], place, pathogens[stratum] * rng.random(len(place)) ** 3)
    order = rng.permutation(len(stratum))
    stratum, organism = stratum[order], organism[order].astype(np.int16)
    table = {"site": stratum, "organism": pd.Index(rng.permutation(names)).take(organism)}
    for drug in DRUGS:
        failed = rng.random(len(stratum)) > rng.uniform(0.5, 1, len(names))[organism]
        table[drug] = pd.Index(["S", "R", None]).take(np.where(rng.random(len(stratum)) < 0.1, 2, failed))
    return pd.DataFrame(table)


def simulated(
    pathogens: np.ndarray, draws: int, quick: bool, device: str, *, every_baseline: bool = False
) -> Figures:
    """Time the default method, and the baselines on the first strata, scaled up by their Beta draws."""
    table = lab_table(pathogens, 15 if len(pathogens) <= 10_000 else 3)
    call = partial(
        amrjax.wisca, regimens=REGIMENS, by="site", simulations=draws, device=device, progress=False
    )
    cover, figures = warm(partial(call, table), quick, device)
    work = pathogens.cumsum() * len(REGIMENS) * draws
    some = max(1, int((work <= BASELINE_DRAWS).sum()))
    published = call(table[table["site"] < some], method="published")
    shapes, start = published_shapes(published), time.perf_counter()
    ends = numpy_ends(shapes, draws)
    numpy = (time.perf_counter() - start) * work[-1] / work[some - 1]
    figures |= {
        "strata": len(pathogens),
        "isolates": len(table),
        "ns_per_draw": figures["seconds"] / work[-1] * 1e9,
        "numpy_seconds": numpy,
        "times_numpy": numpy / figures["seconds"],
        "from_numpy": np.abs(published.table[["lower", "upper"]].to_numpy() - ends).mean(),
        "sample": cover.table.loc[:2, ["lower", "upper"]].to_numpy().ravel(),
    }
    if every_baseline:
        threaded = threaded_seconds(shapes[:20], draws) * len(pathogens)
        stock = stock_seconds(shapes, draws, device) * len(pathogens)
        figures |= {"times_threaded_numpy": threaded / figures["seconds"], "stock_seconds": stock}
        figures["times_stock"] = stock / figures["device_seconds"]
    return figures


def by_strata(quick: bool, device: str) -> list[Case]:
    sizes = (1, 2) if quick else [10**power for power in range(6)]
    # A small CPU may not reach the size at which accelerators are judged.
    compared = (2,) if quick else (1000, 10_000) if device == "cpu" else (10_000,)
    measure = partial(simulated, draws=DRAWS, quick=quick, device=device)
    pathogens = 2 if quick else 20
    return [
        Case(f"{n:,}", partial(measure, np.full(n, pathogens), every_baseline=n in compared), n)
        for n in sizes
    ]


def by_shape(quick: bool, device: str) -> list[Case]:
    uneven = np.clip(np.random.default_rng(0).lognormal(2.5, 0.9, 100_000), 1, 200).astype(int)
    shapes = [
        ("1 to 200", uneven[:2000], DRAWS),
        ("5", np.full(2000, 5), DRAWS),
        ("200", np.full(200, 200), DRAWS),
        ("20", np.full(10, 20), 100_000),
        ("1 to 200", uneven[:10_000], DRAWS),
        ("20", np.full(100, 20), 100_000),
        ("1 to 200", uneven, DRAWS),
    ]
    return [
        Case(
            f"{len(each):,} × {kind} × {draws:,}",
            partial(simulated, each, draws, quick, device),
            len(each),
            kind,
        )
        for kind, each, draws in ([("1 to 200", uneven[:2], DRAWS)] if quick else shapes)
    ]


def _compared_or_pooled(strata: int, pathogens: int, pool: bool, quick: bool, device: str) -> Figures:
    study, both = (
        truths.varying(0.3, shared=False, strata=strata, pathogens=pathogens),
        f"{truths.A} + {truths.B}",
    )
    regimens, truth = [truths.A, truths.B, both], study.truth[truths.A]
    call = partial(amrjax.wisca, study.table, regimens, by="site", device=device, progress=False)
    cover, alone = warm(call, quick, device)
    if pool:
        pooled, figures = warm(partial(call, pool=True), quick, device)
        table = pooled.table[pooled.table["regimen"] == truths.A]
    else:
        table, figures = warm(partial(cover.compare, both, truths.A), quick, device)
        truth = study.truth[both] - truth
    ends = table[["lower", "upper"]].to_numpy()
    held = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
    return figures | {
        "over_plain": figures["seconds"] / alone["seconds"],
        "held": held.mean(),
        "sample": ends[0],
    }


def comparison(quick: bool, device: str) -> list[Case]:
    measure = partial(_compared_or_pooled, 20 if quick else 2000, quick=quick, device=device)
    kinds = [("compare", 6), ("pool", 6), ("pool", 90)][: 2 if quick else None]
    return [Case(f"{kind}, {n} organisms", partial(measure, n, kind == "pool")) for kind, n in kinds]
