"""WISCA from DataFrame to table, against the simulation alone in NumPy and in stock `jax.random`."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import amrjax
from amrjax.reference import all_organisms
from amrjax.runtime.chunks import cores
from amrjax.runtime.devices import find_device
from benchmarks.timing import in_new_process, seconds, side_by_side

DRUGS = ["AMC", "TZP", "CRO", "MEM", "CIP", "GEN", "SXT"]
REGIMENS = [*DRUGS, "AMC + GEN", "CRO + CIP", "TZP + GEN"]
DRAWS = 1000
Shapes = list[tuple[np.ndarray, np.ndarray, np.ndarray]]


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


def published_shapes(table: pd.DataFrame, device: str | None) -> Shapes:
    """Return each stratum's Dirichlet shapes ``[pathogens]`` and Beta shapes ``[regimens, pathogens]``."""
    cover = amrjax.wisca(table, REGIMENS, by="site", method="published", simulations=2, device=device)
    shapes = []
    for _, part in cover.pathogens.groupby("site"):
        n, tested, covered, resisted = (
            part[name].to_numpy().reshape(len(REGIMENS), -1)
            for name in ("n", "n_tested", "n_covered", "expected_resistant")
        )
        a, b = np.where(resisted, 1, 0.5) + covered, np.where(resisted, 9999, 0.5) + tested - covered
        shapes.append((1.0 + n[0], a, b))
    return shapes


def numpy_wisca(shapes: Shapes) -> np.ndarray:
    """A stratum at a time, so that its arrays stay in cache and nothing is padded."""
    rng = np.random.default_rng(0)
    ends = []
    for isolates, a, b in shapes:
        theta = rng.beta(a[..., None], b[..., None], (*a.shape, DRAWS))
        coverage = np.einsum("dk,rkd->rd", rng.dirichlet(isolates, DRAWS), theta)
        ends.append(np.quantile(coverage, [0.025, 0.975], axis=-1).T)
    return np.array(ends)


def numpy_wisca_threaded(shapes: Shapes) -> None:
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(numpy_wisca, [shapes[i :: cores()] for i in range(cores())]))


@jax.jit
@jax.vmap
def _stock(key: jax.Array, isolates: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    first, second = jax.random.split(key)
    theta = jax.random.beta(first, a, b, (DRAWS, *a.shape))
    coverage = jnp.einsum("dk,drk->rd", jax.random.dirichlet(second, isolates, (DRAWS,)), theta)
    return jnp.quantile(coverage, jnp.array([0.025, 0.975]), axis=-1)


def stock_jax_ns(shapes: Shapes, device: str | None) -> float:
    """Nanoseconds per Beta draw, on one batch of strata: the whole job would take minutes on a CPU."""
    place = find_device(device)
    batch = shapes[: 20 if place.platform == "cpu" else 1000]
    arrays = [jax.random.split(jax.random.key(0), len(batch)), *map(np.stack, zip(*batch, strict=True))]
    arrays = jax.device_put(arrays, place)
    _stock(*arrays).block_until_ready()
    return seconds(lambda: _stock(*arrays).block_until_ready()) / (arrays[2].size * DRAWS) * 1e9


def against_numpy(pathogens: np.ndarray, rounds: int, device: str | None) -> dict[str, Any]:
    table = lab_table(pathogens, 15)
    ours = partial(amrjax.wisca, table, REGIMENS, by="site", simulations=DRAWS, device=device, progress=False)
    first = seconds(ours)
    shapes = published_shapes(table, device)
    ways = {
        "calibrated": ours,
        "published": partial(ours, method="published"),
        "numpy": partial(numpy_wisca, shapes),
        "numpy_all_cores": partial(numpy_wisca_threaded, shapes),
    }
    times = side_by_side(ways, rounds)
    draws = int(pathogens.sum()) * len(REGIMENS) * DRAWS
    ends = ways["published"]().table[["lower", "upper"]].to_numpy().reshape(len(shapes), -1, 2)
    figures = {
        "strata": len(shapes),
        "isolates": len(table),
        "beta_draws": draws,
        "first_call_seconds": first,
        "seconds": times,
        "times_numpy": {name: times["numpy"] / times[name] for name in ("calibrated", "published")},
        "mean_difference_of_ends_from_numpy": (ends[:200] - numpy_wisca(shapes[:200])).mean((0, 1)).tolist(),
    }
    if np.ptp(pathogens) == 0:
        figures["ns_per_draw"] = {name: time / draws * 1e9 for name, time in times.items()}
        figures["ns_per_draw"]["stock_jax"] = stock_jax_ns(shapes, device)
    return figures


def large(strata: int, device: str | None) -> dict[str, float]:
    table = lab_table(np.full(strata, 20), 3)
    time = seconds(partial(amrjax.wisca, table, REGIMENS, by="site", device=device, progress=False))
    return {"strata": strata, "isolates": len(table), "seconds_with_compilation": time}


def run(quick: bool, device: str | None) -> dict[str, Any]:
    strata, rounds = (2, 1) if quick else (2000, 2)
    uneven = np.clip(np.random.default_rng(0).lognormal(2.5, 0.9, strata), 1, 200).astype(int)
    return {
        "even": against_numpy(np.full(strata, 20), rounds, device),
        "uneven": against_numpy(uneven, 1, device),
        "large": in_new_process(f"wisca.large({50 * strata}, {device!r})"),
    }
