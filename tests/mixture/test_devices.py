"""Batches, devices and their errors: none changes an answer beyond Monte Carlo error, or hides a fault."""

import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from jax import export

from amrjax import fit_mdr, screen_mdr, simulate_mics
from amrjax.mixture.inference import cohort, placement, programs
from amrjax.runtime import xla_cpu
from amrjax.runtime.devices import find_device
from benchmarks import programs as shapes

DRUGS = ["AMC", "CEP"]
KINDS = [
    {"n": 60},
    {"n": 500},
    {"n": 500, "rho": -0.5, "phi": 0.2},
    {"n": 4000, "sigma": 1.0},
    {"n": 20_000, "sigma": 1.0, "panel": (2**-4, 2**8)},  # more cells than any other
    {"n": 500, "mu": ((0, 4), (-4, 9))},
    {"n": 300, "mu": ((0, 4), (2, 2)), "phi": 0},
    {"n": 10},
]


@pytest.fixture(scope="module")
def table():
    return pd.concat(simulate_mics(**kind, seed=i).assign(site=i) for i, kind in enumerate(KINDS))


def assert_same_to_monte_carlo_error(found, expected):
    pd.testing.assert_series_equal(found["status"], expected["status"])
    for name in ("rho", "phi", "joint_upper"):
        width = expected[f"{name}_upper"] - expected[f"{name}_lower"]
        # At 400 effective draws, two runs' means differ with an sd of 1.8% of the width, and their ends 4.8%.
        for column, most in ((name, 0.06), (f"{name}_lower", 0.16), (f"{name}_upper", 0.16)):
            assert ((found[column] - expected[column]).abs() / width).max() < most


def test_a_batch_with_mixed_sizes_and_retries_is_repeatable_and_sent_once(table, monkeypatch):
    options = {"by": "site", "warmup": 10}  # too short for some, which start again
    alone, sent, efforts = screen_mdr(table, **options, batch=1).table, [], []
    put, order = jax.device_put, cohort.Cohort.order
    monkeypatch.setattr(jax, "device_put", lambda data, device: sent.append(put(data, device)) or sent[-1])
    monkeypatch.setattr(cohort.Cohort, "order", lambda *call: efforts.append(call[2]) or order(*call))
    batched = screen_mdr(table, **options, batch=2).table
    sent = [data for data in sent if isinstance(data, programs.FitData)]
    assert sorted(data.counts.shape for data in sent) == [(8, 64), (8, 128)]
    assert all(data.counts.dtype == np.float64 for data in sent)
    assert 1 in {effort.attempt for effort in efforts if effort}
    assert set(batched["status"]) == {"ok", "phi_only", "rho_only", "too_few"}
    assert_same_to_monte_carlo_error(batched, alone)
    pd.testing.assert_frame_equal(screen_mdr(table, **options, batch=2).table, batched, check_exact=True)


def test_two_devices_share_a_screen_and_give_what_one_does():
    script = """
import jax, numpy, amrjax
table = amrjax.simulate_mics(1200).assign(site=numpy.arange(1200) % 4)
used, put = set(), jax.device_put
jax.device_put = lambda data, device: used.add(device.id) or put(data, device)
both = amrjax.screen_mdr(table, by="site", device="cpu").table
print(sorted(used), both.equals(amrjax.screen_mdr(table, by="site", device="cpu:0").table))
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True, env=environment) == "[0, 1] True\n"
    )


def test_every_fit_is_in_one_cohort_and_every_device_has_work():
    rng, devices = np.random.default_rng(0), [find_device("cpu"), "another"]
    for count, batch in rng.integers(2, [6000, 1025], (30, 2)):
        sizes = rng.choice([48, 64, 128], count, p=[0.8, 0.15, 0.05]).tolist()
        cohorts = placement.divide(sizes, False, 4, batch, devices)
        assert sorted(index for indices, _ in cohorts for index in indices) == list(range(count))
        assert all(len(indices) <= where.fits and where.batch <= batch for indices, where in cohorts)
        assert all(len({sizes[index] > 64 for index in indices}) == 1 for indices, _ in cohorts)
        assert count < 3 * batch or len({where.device for _, where in cohorts}) == 2


def test_an_error_that_arrives_with_a_result_fails_its_fits_and_no_others(table, monkeypatch):
    class Lost:
        def block_until_ready(self):
            raise jax.errors.JaxRuntimeError("the card fell off the bus")

    def compiled(program, *static):
        real = usual(program, *static)
        if program is not programs.advance:
            return real
        return lambda data, *rest: Lost() if np.asarray(data.counts).sum() == 60 else real(data, *rest)

    usual = programs.compiled
    monkeypatch.setattr(programs, "compiled", compiled)
    with pytest.warns(RuntimeWarning, match="1 of 3 fits failed.*0, AMC, CEP.*fell off the bus"):
        rows = screen_mdr(table.query("site < 3"), by="site", batch=1).table
    assert rows["status"].tolist() == ["failed", "ok", "ok"] and "fell off the bus" in rows.at[0, "reason"]
    with pytest.raises(jax.errors.JaxRuntimeError, match="fell off the bus"):
        fit_mdr(table.query("site == 0"), DRUGS)


def test_a_fit_needs_no_device_called_cpu(monkeypatch):
    device, table = find_device(None), simulate_mics()

    def only_the_default(backend):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr(jax, "local_devices", only_the_default)
    fit = fit_mdr(table, DRUGS, device=device)
    assert fit.status == "ok" and fit.misfit < 0.1


@pytest.mark.parametrize("drugs", [2, 3])
def test_every_program_lowers_for_a_tpu_in_float32(drugs, monkeypatch):
    monkeypatch.setattr(xla_cpu, "_on_cpu", lambda: False)
    where = placement.Placement(None, fits=8, batch=2, lanes=8, threads=1, rounds=1)
    texts = {
        name: export.export(jax.jit(function), platforms=["tpu"])(*arguments).mlir_module()
        for name, function, arguments in shapes.mixture(drugs, where)
    }
    assert list(texts) == ["start", "take", "advance", "put", "summarise", "check"]
    assert not [name for name, text in texts.items() if "f64>" in text or "callback" in text]
    if drugs == 2:  # of rounds and of their steps: the gradient has no loop to wait for
        assert texts["advance"].count("stablehlo.while") == 2
