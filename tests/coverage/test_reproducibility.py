"""A stratum's result depends on the seed, its label and its own data, and on nothing else."""

import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import amrjax
from amrjax.coverage.counts import missing, pathogens

REGIMENS = ["CRO", "AMC + GEN", "TZP + CIP + VAN"]


@pytest.fixture(scope="module")
def messy():
    """Six sites, with gaps, a surrogate drug, and a cascade at two of them."""
    table, rng = amrjax.example_isolates(3000), np.random.default_rng(0)
    table["site"] = rng.choice([1, 2, 3, 10, 20, 30], len(table), p=[0.4, 0.3, 0.2, 0.07, 0.02, 0.01])
    table["PEN"] = table["AMC"]
    for drug in ("CRO", "GEN", "TZP", "CIP"):
        table[drug] = table[drug].mask(rng.random(len(table)) < 0.3)
    cascade = table["site"].isin([1, 3]) & (table["AMC"] == "S") & (rng.random(len(table)) < 0.7)
    return table.assign(CRO=table["CRO"].mask(cascade))


def results(table, **options):
    cover = amrjax.wisca(table, REGIMENS, by="site", **options)
    parts = cover.table, pd.DataFrame(cover.compare(*REGIMENS[:2]))
    return [
        each.astype({"site": int}).sort_values("site", kind="stable", ignore_index=True) for each in parts
    ]


def assert_identical(found, expected):
    for left, right in zip(found, expected, strict=True):
        right = right[right["site"].isin(left["site"])].reset_index(drop=True)
        pd.testing.assert_frame_equal(left, right, check_exact=True)


@pytest.fixture(scope="module")
def usual(messy):
    found = results(messy)
    assert found[0]["note"].str.contains("Selective").any()
    return found


@pytest.mark.parametrize("pool", [False, True])
def test_the_order_of_rows_and_columns_changes_nothing(messy, pool):
    shuffled = messy.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert_identical(results(shuffled, pool=pool), results(messy, pool=pool))


@pytest.mark.parametrize("sites", [[1], [2], [30], [3, 20]])
def test_other_strata_change_nothing(messy, usual, sites):
    assert_identical(results(messy[messy["site"].isin(sites)].astype({"organism": str})), usual)


@pytest.mark.parametrize("cores", [1, 5])
def test_the_size_of_chunks_changes_nothing(messy, usual, monkeypatch, cores):
    monkeypatch.setattr(pathogens, "cores", lambda: cores)
    monkeypatch.setattr(pathogens, "_CHUNK_ROWS", 50)
    assert_identical(results(messy), usual)


def test_both_ways_to_tally_the_patterns_of_results_agree(messy, usual, monkeypatch):
    monkeypatch.setattr(missing, "_FEW_VARIABLES", 0)
    for found, expected in zip(results(messy), usual, strict=True):
        pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("dtype", [float, str, "category", "Int16", object])
def test_the_type_of_a_label_changes_nothing(messy, usual, dtype):
    assert_identical(results(messy.astype({"site": dtype})), usual)


def test_the_users_jax_settings_change_nothing(messy, usual):
    with jax.enable_x64(True), jax.default_prng_impl("rbg"):
        found = results(messy, device="cpu")
        assert jax.numpy.ones(1).dtype == np.float64
    assert_identical(found, usual)


def test_the_seed_moves_the_interval_and_not_the_estimate(messy, usual):
    table = results(messy, seed=1)[0]
    assert table["coverage"].equals(usual[0]["coverage"])
    assert not (table["lower"] == usual[0]["lower"]).any()


def test_a_second_call_with_other_data_compiles_nothing(messy, request):
    results(messy, pool=True)
    other = amrjax.example_isolates(900, seed=5).assign(site=np.arange(900) % 37)
    compilations = request.getfixturevalue("compilations")
    results(other, seed=3, conf_interval=0.9)
    results(other, pool=True)
    assert compilations == []


def test_importing_changes_no_setting_and_starts_no_backend():
    script = """
import jax
from jax._src import xla_bridge
before = dict(jax.config.values)
import amrjax
for name in dir(amrjax):
    getattr(amrjax, name)
assert {name: jax.config.values[name] for name in before} == before
print(xla_bridge.backends_are_initialized())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize("pool", [False, True])
def test_a_regimen_does_not_depend_on_the_others_listed(example, pool):
    lists = ["AMC + GEN"], ["MEM", "AMC + GEN"], ["AMC + GEN", "CTX", "CIP"]
    tables = (amrjax.wisca(example, regimens, by="ward", pool=pool).table for regimens in lists)
    alone, *others = (table.query("regimen == 'AMC + GEN'").reset_index(drop=True) for table in tables)
    for other in others:
        pd.testing.assert_frame_equal(other, alone, rtol=1e-6)
