"""What each workaround gains: a whole call's CPU time with the plain form in its place, over that with it."""

import time
from collections.abc import Callable
from functools import partial, reduce
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution

import amrjax
from benchmarks.timing import Figures, in_new_process


def _threefry(counter: jax.Array, stream: jax.Array) -> jax.Array:
    shape = (2, *jnp.broadcast_shapes(counter.shape, stream.shape[1:]))
    return jax.random.uniform(stream.ravel()[:2], shape, minval=-1 + 2**-23, maxval=1 - 2**-23)


PLAIN = {
    "runtime.xla_cpu.single_threaded": lambda platform: None,
    "runtime.xla_cpu.small_kernels": lambda platform: None,
    "runtime.xla_cpu.sum_by_index": lambda values, index, size: (
        (index.reshape(1, -1) == jnp.arange(size)[:, None]) * values.reshape(1, -1)
    ).sum(1),
    "runtime.xla_cpu.unrolled": lambda function, *arrays: jax.vmap(function, in_axes=1)(*arrays),
    "runtime.xla_cpu.horner": lambda terms, x: reduce(lambda total, c: total * x + c, terms[::-1]),
    "runtime.xla_cpu.exp2": lambda x, degree: jnp.exp2(x),
    "runtime.xla_cpu.log2": jnp.log2,
    "runtime.programs.program_folder": lambda: None,
    "coverage.simulate.beta._uniform_pair": _threefry,
    "coverage.simulate.beta._Unexpanded.expand": Distribution.expand,
}
_INNER_LOOP = ["exp2", "unrolled", "single_threaded", "horner"]
# For each kind of call, what is switched off together.
TRIALS = {
    "wisca": [["_uniform_pair"], ["expand"], ["log2"], _INNER_LOOP, *([name] for name in _INNER_LOOP)],
    "pair": [["small_kernels"], ["exp2"], ["sum_by_index"]],
    "start-up": [["program_folder"]],
    "joint": [["small_kernels"]],
}


def _call(kind: str, quick: bool) -> Callable[[], Any]:
    # These import the kernels, which must find the replacements already in place.
    from benchmarks import joint_truths, mixture, wisca

    if kind == "wisca":
        table = wisca.lab_table(np.full(2 if quick else 1000, 20), 15)
        return partial(amrjax.wisca, table, wisca.REGIMENS, by="site")
    if kind == "joint":
        truth = joint_truths.random_truth(3, "linked", 0)
        return partial(amrjax.fit_mdr, truth.isolates(2000, 0), truth.drugs)
    return partial(amrjax.fit_mdr, amrjax.simulate_mics(5000, **mixture.TRUTH), mixture.DRUGS)


def timed(kind: str, without: list[str], quick: bool) -> Figures:
    """Return the CPU time of the best warm call or, for start-up, of all up to the first result."""
    for target, plain in PLAIN.items():
        if target.rpartition(".")[2] in without:
            patch(f"amrjax.{target}", plain).start()
    if kind == "start-up":
        amrjax.keep_compiled_programs()
    call, clock = _call(kind, quick), []
    for _ in range({"start-up": 1, "joint": 2}.get(kind, 6)):
        call(device="cpu", progress=False)
        clock.append(time.process_time())
    return {"seconds": clock[0] if kind == "start-up" else np.diff(clock).min()}


def gains(quick: bool, device: str) -> dict[str, Figures]:
    if device != "cpu":
        return {"missing": "skipped: the workarounds are for a CPU"}

    def seconds(kind: str, without: list[str]) -> float:
        runs = 1 if quick or kind in ("pair", "joint") else 3  # processes differ; the first fills caches
        return min(in_new_process(f"workarounds.timed{kind, without, quick}")["seconds"] for _ in range(runs))

    figures = {}
    for kind, trials in ({"wisca": [_INNER_LOOP]} if quick else TRIALS).items():
        usual = seconds(kind, [])
        figures[kind] = {", ".join(without): seconds(kind, without) / usual for without in trials}
    return figures
