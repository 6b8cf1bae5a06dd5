"""Packed steps against a plain loop, and the accelerators' path against the host's."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax import export
from numpyro import handlers

import amrjax
from amrjax.coverage.simulate import blocks, kernels, simulation
from amrjax.coverage.simulate.blocks import Blocks, pack
from amrjax.coverage.simulate.kernels import wisca_model
from amrjax.coverage.simulate.simulation import Simulation, all_draws
from amrjax.runtime import programs, xla_cpu
from amrjax.runtime.devices import choose_device, find_devices
from amrjax.runtime.keys import label_keys
from benchmarks.programs import wisca as wisca_programs

REGIMENS = ["CRO", "AMC + GEN", "TZP + CIP"]
F32 = partial(jax.ShapeDtypeStruct, dtype=np.float32)


@pytest.fixture(scope="module")
def ragged():
    """80 strata of 1 to 300 pathogens: two chunks of several steps."""
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, 5, 300, 1, 4, *rng.integers(1, 14, 76)])
    shapes = list(rng.uniform(0.1, 20, (2, starts[-1], 3)))
    return Blocks(wisca_model, starts, rng.uniform(1, 30, starts[-1]), shapes, np.zeros((80, 3), bool))


KEYS = label_keys(0, [(str(i),) for i in range(80)])


def drawn(sampler, strata=range(80)):
    return Simulation(sampler, KEYS, 1000, all_draws).take(strata).compute(find_devices("cpu"), False)


def as_accelerator(monkeypatch, steps):
    monkeypatch.setattr(blocks, "_HOST", None)
    monkeypatch.setattr(blocks, "_ACCELERATOR_STEPS", steps)


def test_packed_steps_give_what_a_loop_over_each_stratums_blocks_does(ragged):
    model, starts, isolates, shapes, *_ = vars(ragged).values()
    found = drawn(ragged)

    @jax.jit
    def block(key, *arguments):
        sites = handlers.trace(kernels._SiteKeys(model, key)).get_trace(*arguments, 1000)
        return sites["weight"]["value"], sites["susceptibility"]["value"]

    for stratum, key in enumerate(KEYS):
        rows = np.arange(*starts[stratum : stratum + 2])
        parts = [
            block(key + np.uint32([0, i]), isolates[four], shapes[0][four], shapes[1][four])
            for i, four in enumerate(np.resize(rows, (-(-len(rows) // 4), 4)))
        ]
        weight, theta = (np.concatenate(each, dtype=float)[: len(rows)] for each in zip(*parts, strict=True))
        np.testing.assert_allclose(
            found[stratum], (weight * theta).sum(axis=0) / weight.sum(axis=0), rtol=2e-5
        )


def test_only_a_chunks_last_step_is_padded():
    sizes = np.array([50, 7, 7, 2, 1])
    steps = list(pack(np.arange(10, 15), sizes, 8))
    assert [sum(span.length for span in each.spans) for each in steps] == [8] * 8 + [3]
    held = {pair for each in steps for pair in zip(each.stratum, each.block, strict=True)}
    assert held == {(10 + place, block) for place, n in enumerate(sizes) for block in range(n)}


def test_sums_on_the_device_and_the_width_of_steps_change_no_draw(ragged, monkeypatch):
    expected = drawn(ragged)
    monkeypatch.setattr(blocks, "_HOST_STEPS", (2**18, 2**20))
    np.testing.assert_array_equal(drawn(ragged), expected)
    as_accelerator(monkeypatch, (2**18, 2**20))
    np.testing.assert_array_equal(drawn(ragged), expected)
    few = np.array([0, 2, 3])  # these take the narrower step
    np.testing.assert_array_equal(drawn(ragged, few), expected[few])


def test_smaller_last_blocks_change_no_draw(ragged, monkeypatch):
    sixes = replace(ragged, starts=np.arange(81) * 6)
    expected = drawn(sixes)
    sizes, program = set(), kernels.compiled_step("cpu")

    def recording(*arguments):
        sizes.add(arguments[3].shape[1])
        return program(*arguments)

    monkeypatch.setattr(blocks, "_WORTH_A_PROGRAM", 1)
    monkeypatch.setattr(blocks, "compiled_step", lambda _: recording)
    np.testing.assert_array_equal(drawn(sixes), expected)
    assert sizes == {2, 4}


def tables(example, device):
    cover = amrjax.wisca(example, REGIMENS, by="ward", device=device)
    return cover.table, cover.reaching(0.85), pd.DataFrame(cover.compare(*REGIMENS[1:], margin=0.01))


def test_the_accelerators_path_gives_the_hosts_tables(example, monkeypatch):
    expected = tables(example, "cpu")
    as_accelerator(monkeypatch, blocks._HOST_STEPS[:1])
    monkeypatch.delattr(blocks, "HostSums")
    for found, table in zip(tables(example, "cpu"), expected, strict=True):
        pd.testing.assert_frame_equal(found, table, check_exact=True)


def test_an_accelerator_agrees_with_the_cpu(example):
    if jax.default_backend() == "cpu":
        pytest.skip("JAX finds no accelerator")
    for found, table in zip(tables(example, jax.default_backend()), tables(example, "cpu"), strict=True):
        shares = found.filter(regex="^p_").columns  # rounding may move one draw across a threshold
        np.testing.assert_allclose(found[shares], table[shares], rtol=0, atol=0.0011)
        pd.testing.assert_frame_equal(
            found.drop(columns=shares), table.drop(columns=shares), rtol=0, atol=1e-5
        )


@pytest.mark.parametrize("place", [np.array, jnp.asarray])
@pytest.mark.parametrize("size", [2, 1001])
def test_order_statistics_and_shares_are_exact(place, size):
    values = np.random.default_rng(size).normal(size=(2, 3, size))
    values[0] = values[0, 0].round(), np.zeros(size), values[0, 2] ** 9  # ties, and tiny values
    values = values.astype(np.float32)
    for levels in ([0, 0, 1, 1], [0.025, 0.975, 0.026, 0.976], [0.6, 0.7, 0.8, 0.9], [0.3, 0.2, 0.1, 0]):
        ranks = [round(level * (size - 1)) for level in levels]
        np.testing.assert_array_equal(
            simulation.order_statistics(place(values), ranks), np.sort(values)[..., ranks]
        )
    np.testing.assert_array_equal(simulation.share(place(values), low=0), (values >= 0).mean(axis=-1))
    np.testing.assert_array_equal(simulation.share(place(values), high=-1), (values <= -1).mean(axis=-1))


def step_arguments(shapes):
    return jax.ShapeDtypeStruct((64, 2), np.uint32), F32((64, 4)), [F32((64, 4, 10))] * shapes


def test_the_accelerators_programs_lower_with_no_scatter_or_sort(monkeypatch):
    monkeypatch.setattr(xla_cpu, "_on_cpu", lambda: False)
    for program, function, arguments in wisca_programs():
        text = export.export(jax.jit(partial(function)), platforms=["cuda", "tpu"])(*arguments).mlir_module()
        slow = (
            () if program.startswith("pool") else ("stablehlo.scatter", "stablehlo.sort")
        )  # pooling runs rarely
        assert not [name for name in (*slow, "xf64>") if name in text]


def test_a_stored_step_does_not_trace_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "program_folder", lambda: tmp_path)
    monkeypatch.setattr(programs, "_IMPORTED", np.inf)

    def shapes():
        return (
            kernels.compiled_step.__wrapped__("cpu").eval_shape(wisca_model, 500, *step_arguments(2))[0].shape
        )

    assert shapes() == (64, 10, 500)
    monkeypatch.delattr(kernels, "_SiteKeys")
    assert shapes() == (64, 10, 500)


def test_small_work_stays_on_the_cpu_unless_a_device_is_named(monkeypatch):
    def choose_devices(device, workload):
        return find_devices(choose_device(device, workload))

    cpus, gpus = jax.local_devices(backend="cpu"), [SimpleNamespace(platform="gpu")] * 2
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda backend: {"cpu": cpus, "gpu": gpus}[backend])
    assert choose_devices(None, 0.1) == choose_devices("cpu", 100) == cpus
    assert choose_devices(None, 100) == choose_devices("gpu", 0) == gpus
    assert choose_devices("gpu:1", 100) == gpus[1:]
    with jax.default_device(cpus[0]):
        assert choose_devices(None, 100) == cpus[:1]


def test_two_devices_share_the_strata_and_give_what_one_does():
    script = """
import numpy as np
from amrjax.coverage.simulate import blocks
from amrjax.coverage.simulate.kernels import wisca_model
from amrjax.runtime.devices import find_devices
blocks._HOST, used = None, []
def summary(draws, complement):
    used.append(draws.device.id)
    return np.asarray(draws)[: len(complement)]
keys, shapes = np.arange(12, dtype=np.uint32).reshape(6, 2), np.linspace(1, 9, 30)[:, None]
starts = np.array([0, 1, 3, 6, 11, 18, 30])
sampler = blocks.Blocks(wisca_model, starts, shapes[:, 0], [shapes, shapes[::-1]], np.zeros((6, 1), bool))
both, one = (sampler.simulate(keys, 100, summary, find_devices(name), False) for name in ("cpu", "cpu:1"))
print(sorted(used), np.array_equal(both, one))
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
        == "[0, 1, 1] True\n"
    )
