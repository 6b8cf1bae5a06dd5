"""Prepare, run and assemble: what a batch run relies on."""

import pickle
import subprocess
import sys
from dataclasses import fields

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from amrjax import simulate_mics
from amrjax.mixture import fitting, screening, units
from amrjax.mixture.inference.placement import LEAST_FOR_ACCELERATOR
from amrjax.mixture.options import FitOptions, SamplingOptions, ScreenOptions
from amrjax.report import Decimal, note
from amrjax.runtime.storage import digest
from amrjax.runtime.units import complete, run

DRUGS = ["AMC", "CEP"]


@pytest.fixture(scope="module")
def table():
    one_component = simulate_mics(mu=((0, 4), (2, 2)), phi=0, resistant_from=64)
    return pd.concat([one_component.assign(period=1), simulate_mics(resistant_from=64).assign(period=2)])


def stored_and_fresh(prepared, options):
    work = pickle.loads(pickle.dumps(prepared.units))
    results = run(work, options)
    return prepared.assemble(work.from_bytes(list(map(work.to_bytes, results)))), prepared.assemble(results)


def test_a_stored_screen_keeps_its_numbers_and_notes(table):
    options = ScreenOptions(by="period")
    stored, fresh = stored_and_fresh(screening.prepare(table, options), options)
    assert stored.table["status"].tolist() == ["rho_only", "ok"]
    assert_frame_equal(stored.table, fresh.table, check_exact=True)
    assert_frame_equal(stored.changes(), fresh.changes(), check_exact=True)
    assert stored._notes == fresh._notes
    (reason,) = stored._notes[stored.table.at[0, "reason"]]
    assert reason == note("mdr_no_phi", causes=note("mdr_one_component", drug="CEP"))


def test_a_stored_fit_keeps_its_draws_and_its_fault(table):
    options = FitOptions(drugs=DRUGS, draws=400)
    stored, fresh = stored_and_fresh(fitting.prepare(table, options), options)
    assert_frame_equal(stored.table, fresh.table, check_exact=True)
    assert stored.posterior.identical(fresh.posterior) and str(stored) == str(fresh)
    assert (stored._checks[0].observed == fresh._checks[0].observed).all()

    options = FitOptions(drugs=DRUGS, warmup=10, draws=10)
    stored, fresh = stored_and_fresh(fitting.prepare(table, options), options)
    assert stored.reason == fresh.reason and "R-hat" in stored.reason
    assert isinstance(dict(stored._verdict.reasons[0].values)["r_hat"], Decimal)


def keys(table, **options):
    shared, tasks = screening.prepare(table, ScreenOptions(**{"by": "period"} | options)).units.inputs()
    return {digest(shared, task) for task in tasks}


def test_a_key_depends_on_every_sampling_option_and_on_no_other(table):
    usual = keys(table)
    changed = {"priors": "paper", "chains": 2, "warmup": 50, "draws": 50, "seed": 1, "precision": "float32"}
    assert list(changed) == [field.name for field in fields(SamplingOptions)]
    assert not any(keys(table, **{name: value}) & usual for name, value in changed.items())
    assert len(usual) == 2 and keys(table, drugs=DRUGS, batch=8, device="cpu", progress=True) == usual
    assert keys(table.assign(GEN_mic=table["AMC_mic"])) > usual


def test_a_prepared_screen_does_not_grow_with_the_isolates(table):
    def size(isolates):
        options = ScreenOptions(by=isolates["period"].to_numpy())
        return len(pickle.dumps(screening.prepare(isolates, options)))

    assert size(pd.concat([table] * 20)) < size(table) + 100


def test_only_many_pairs_are_worth_an_accelerator(table):
    pairs = screening.prepare(table, ScreenOptions(by="period")).units
    assert pairs.workload < 1 and pairs.take([0] * LEAST_FOR_ACCELERATOR).workload == 1
    assert (pairs.shard_size(False), pairs.shard_size(True)) == (64, 4096)
    three = table.assign(GEN_mic=table["AMC_mic"])
    joint = screening.prepare(three, ScreenOptions(drugs=[*DRUGS, "GEN"], joint=True)).units
    assert (joint.take([0] * 1000).workload, joint.shard_size(False), joint.shard_size(True)) == (0, 1, 64)
    assert fitting.prepare(table, FitOptions(drugs=DRUGS)).units.workload < 1


def test_a_failure_names_its_stratum_and_drugs_and_one_fit_raises_it(table, monkeypatch):
    monkeypatch.setattr(units, "sample", lambda *_: 1 / 0)
    options = ScreenOptions(by="period")
    failure = run(screening.prepare(table, options).units, options)[1]
    assert str(failure) == "Salmonella enterica, 2, AMC, CEP: ZeroDivisionError: division by zero"
    with pytest.raises(ZeroDivisionError):
        complete(fitting.prepare(table, FitOptions(drugs=DRUGS)), options)


def test_checking_options_imports_nothing_heavy():
    code = "import sys; from amrjax.mixture.options import *; ScreenOptions(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "jax"} & set(loaded.split())
