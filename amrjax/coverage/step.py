"""The compiled step: a NumPyro program, run on many blocks of pathogens side by side."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.primitives import Messenger

from amrjax.coverage.sums import Sums
from amrjax.runtime.keys import as_key
from amrjax.runtime.programs import jit

Model = Callable[..., Array]


class _SiteKeys(Messenger):
    """Numbers the sites' keys. The samplers hash their keys, so JAX's slow splitting adds nothing."""

    def __init__(self, model: Model, key: Array) -> None:
        super().__init__(model)
        self.key, self.sites = key, 0

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample":
            self.sites += 1
            msg["kwargs"]["rng_key"] = as_key(self.key + np.array([self.sites, 0], np.uint32))


def _blocks(model: Model, simulations: int, keys: Array, isolates: Array, shapes: list[Array]) -> Sums:
    """Return the sums of each block, from ``isolates[blocks, BLOCK]`` and ``[blocks, BLOCK, regimens]``."""

    def block(key: Array, isolates: Array, shapes: list[Array]) -> Sums:
        sites = handlers.trace(_SiteKeys(model, key)).get_trace(isolates, *shapes, simulations)
        return sites["weighted"]["value"], sites["total"]["value"]

    return jax.vmap(block)(keys, isolates, shapes)


@cache
def compiled_step(platform: str) -> Callable[..., Sums]:
    """Return `_blocks`, compiled. On a CPU it keeps to one thread: split kernels take a fifth longer."""
    options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"} if platform == "cpu" else None
    return jit(_blocks, static_argnums=(0, 1), compiler_options=options)
