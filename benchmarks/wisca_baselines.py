"""WISCA's simulation alone, in NumPy and in stock `jax.random`, for the published method."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from amrjax.coverage.result import Coverage
from amrjax.runtime.chunks import cores
from amrjax.runtime.devices import find_device
from benchmarks.timing import seconds

Shapes = list[tuple[np.ndarray, np.ndarray, np.ndarray]]
# Strata in a batch of the stock sampler. A CPU takes half a second for each, and a GPU needs many to fill it.
_ON_CPU, _ON_ACCELERATOR = 2, 500


def published_shapes(cover: Coverage) -> Shapes:
    """Return each stratum's Dirichlet shapes ``[pathogens]`` and Beta shapes ``[regimens, pathogens]``."""
    shapes = []
    for _, part in cover.pathogens.groupby("site"):
        n, tested, covered, resisted = (
            part[name].to_numpy().reshape(len(cover.regimens), -1)
            for name in ("n", "n_tested", "n_covered", "expected_resistant")
        )
        a, b = np.where(resisted, 1, 0.5) + covered, np.where(resisted, 9999, 0.5) + tested - covered
        shapes.append((1.0 + n[0], a, b))
    return shapes


def numpy_ends(shapes: Shapes, draws: int) -> np.ndarray:
    """A stratum at a time, so that its arrays stay in cache and nothing is padded."""
    rng = np.random.default_rng(0)
    ends = []
    for isolates, a, b in shapes:
        theta = rng.beta(a[..., None], b[..., None], (*a.shape, draws))
        coverage = np.einsum("dk,rkd->rd", rng.dirichlet(isolates, draws), theta)
        ends.append(np.quantile(coverage, [0.025, 0.975], axis=-1).T)
    return np.concatenate(ends)


def threaded_seconds(shapes: Shapes, draws: int) -> float:
    """Return NumPy's time for a stratum when every core simulates ``shapes`` at once."""
    with ThreadPoolExecutor(cores()) as pool:
        whole = seconds(lambda: list(pool.map(partial(numpy_ends, draws=draws), [shapes] * cores())))
    return whole / cores() / len(shapes)


@partial(jax.jit, static_argnums=0)
@partial(jax.vmap, in_axes=(None, 0, 0, 0, 0))
def _stock(draws: int, key: jax.Array, isolates: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    first, second = jax.random.split(key)
    theta = jax.random.beta(first, a, b, (draws, *a.shape))
    coverage = jnp.einsum("dk,drk->rd", jax.random.dirichlet(second, isolates, (draws,)), theta)
    return jnp.quantile(coverage, jnp.array([0.025, 0.975]), axis=-1)


def stock_seconds(shapes: Shapes, draws: int, device: str) -> float:
    """Return the warm time for a stratum, in a batch of like ``shapes`` that is already on the device."""
    place = find_device(device)
    size = _ON_CPU if place.platform == "cpu" else _ON_ACCELERATOR
    batch = [shapes[each % len(shapes)] for each in range(size)]
    arrays = [jax.random.split(jax.random.key(0), size), *map(np.stack, zip(*batch, strict=True))]
    arrays = jax.device_put(arrays, place)
    _stock(draws, *arrays).block_until_ready()
    return seconds(lambda: _stock(draws, *arrays).block_until_ready()) / size
