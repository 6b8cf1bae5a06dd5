"""Partial pooling: against a known truth. test_models.py compares it with NUTS."""

import jax
import numpy as np
import pytest

import amrjax
from amrjax.coverage.posterior import propagation
from amrjax.coverage.posterior.pooled import OTHERS
from amrjax.runtime.devices import running_on
from benchmarks.truths import TESTING, A, B, score, simulate, varying
from tests.coverage.tables import BOTH, COLI, FIGURES, KLEBSIELLA, as_counts, isolates, stack


def scores(study):
    covers = [
        amrjax.wisca(study.table, A, by="site", pool=pool, simulations=10_000) for pool in (False, True)
    ]
    return *(score(*(each.table[x] for x in FIGURES), study.truth[A]) for each in covers), covers[1]


@pytest.mark.parametrize(
    ("together", "least_cut", "usual", "worst"), [(False, 0.58, 0.96, 0.85), (True, 0.41, 0.95, 0.95)]
)
def test_pooling_like_strata_does_what_the_manual_says_in_all_five_data_sets(
    together, least_cut, usual, worst
):
    results = [scores(varying(0.3, shared=together, seed=seed)) for seed in range(5)]
    assert all(pooled["rmse"] <= (1 - least_cut) * alone["rmse"] for alone, pooled, _ in results)
    holds = np.sort([pooled["holds"] for _, pooled, _ in results])
    assert holds[0] >= worst and holds[1] >= usual and holds[-1] <= 0.98
    assert 0.94 <= holds.mean() <= 0.97


@pytest.mark.parametrize("together", [False, True])
def test_pooling_unlike_strata_does_no_harm_and_reports_how_they_differ(together):
    alone, pooled, cover = scores(varying(1.5, shared=together))
    assert pooled["rmse"] <= (0.97 if together else 0.85) * alone["rmse"]
    assert 0.93 <= pooled["holds"] <= 0.96
    found = cover.heterogeneity.set_index("parameter")
    large, small = ["pathogen_sd", "stratum_sd"][:: -1 if together else 1]
    assert found.at[large, "lower"] < 1.5 < found.at[large, "upper"]
    assert found.at[small, "estimate"] < 0.4
    assert found.at["mix_sd", "estimate"] == pytest.approx(0.1, abs=0.03)
    assert "Strata differ in susceptibility" in repr(cover)


def test_pooled_combinations_and_differences_allow_for_untested_agents():
    testing = TESTING["second on a random 20%"]
    study = simulate(np.array([3.0, 2, 1]), strata=500, n=30, testing=testing)
    cover = amrjax.wisca(study.table, [A, BOTH], by="site", pool=True)
    assert cover.table.query("regimen == @BOTH")["coverage"].mean() == pytest.approx(0.72, abs=0.015)
    assert cover.compare(BOTH, A)["difference"].mean() == pytest.approx(0.12, abs=0.015)


def test_an_outbreak_is_not_pooled_away():
    usual = simulate(np.ones(1), 0.9, strata=500, n=30).table.assign(organism=COLI)
    table = stack(usual, isolates({"SS": 6, "RS": 24}, site=500))
    alone, pooled = (amrjax.wisca(table, [A, B], by="site", pool=pool) for pool in (False, True))
    outbreak = pooled.table.iloc[-2]
    assert outbreak["note"].startswith("Not pooled")
    assert outbreak["coverage"] == pytest.approx(alone.table["coverage"].iloc[-2])
    assert pooled.table["note"].str.startswith("Not pooled").mean() < 0.005
    assert pooled.compare(A, B)["difference"].iloc[-1] == pytest.approx(-24 / 31)


def test_a_stratum_borrows_what_it_never_saw_or_tested_and_is_marked():
    rest = [
        isolates({"SS": 15, "RS": 5}, organism=name, site=site)
        for site in "abcd"
        for name in (COLI, KLEBSIELLA)
    ]
    cover = amrjax.wisca(stack(*rest, isolates({"-S": 5}, site="e")), A, by="site", pool=True)
    assert cover.table.at[4, "coverage"] == pytest.approx(0.75, abs=0.03)
    assert cover.table.at[4, "note"].startswith("Never tested (100% of isolates)")
    assert cover.pathogens.query("site == 'e'")["organism"].tolist() == [COLI, OTHERS]


def test_what_no_stratum_tested_or_every_pathogen_resists_is_not_invented():
    table = stack(*(isolates({"S--": 9}, [A, B, "VAN"], site=site) for site in "ab"))
    table = stack(table, isolates({"SSS": 1}, [A, B, "VAN"], "Candida albicans", site="a"))
    cover = amrjax.wisca(table, [B, "VAN"], by="site", pool=True)
    assert cover.table["coverage"].tolist() == pytest.approx([np.nan, 1e-4] * 2, nan_ok=True, rel=0.01)
    assert cover.compare(B, "VAN")["difference"].isna().all()


def test_one_stratum_is_not_pooled_and_says_so(example):
    cover = amrjax.wisca(example, "AMC", pool=True)
    assert cover.table.equals(amrjax.wisca(example, "AMC").table)
    assert cover.heterogeneity is None
    assert "nothing was pooled" in repr(cover)


def test_counts_pool_as_their_isolates_do():
    table = varying(0.3, shared=False, strata=40).table
    summed = as_counts(amrjax.wisca(table, A, by="site"))
    found = amrjax.wisca_from_counts(summed, by="site", pool=True).table[FIGURES]
    np.testing.assert_allclose(found, amrjax.wisca(table, A, by="site", pool=True).table[FIGURES], atol=1e-6)


@pytest.fixture(scope="module")
def forty_sites():
    table = varying(0.3, shared=False, strata=40).table
    return table, amrjax.wisca(table, [A, B], by="site", pool=True)


@pytest.mark.parametrize("named", [False, True])
def test_pooling_needs_no_cpu_backend(forty_sites, named, monkeypatch):
    """Under JAX_PLATFORMS=cuda there is none. Here the only device goes by another name."""
    (table, usual), found, used = forty_sites, jax.local_devices(), set()

    def local_devices(backend=None):
        if backend != "gpu":
            raise RuntimeError(f"Unknown backend {backend}")
        return found

    def watched(device, **precision):
        used.add(device)
        return running_on(device, **precision)

    monkeypatch.setattr(jax, "local_devices", local_devices)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(propagation, "running_on", watched)
    device = found[-1] if named else found[0]
    cover = amrjax.wisca(table, [A, B], by="site", pool=True, device=device if named else None)
    assert cover.table.equals(usual.table)
    assert cover.compare(A, B)["difference"].notna().all()
    assert used == {device}


def test_pooling_in_float32_with_the_whole_grid_at_once_gives_the_same(forty_sites, monkeypatch):
    """That is how a TPU does it."""
    (table, usual), on_grid = forty_sites, propagation._log_densities
    monkeypatch.setattr(propagation, "_WITHOUT_FLOAT64", (jax.default_backend(), "cpu"))
    monkeypatch.setattr(propagation, "_log_densities", lambda *given: on_grid(*given[:-1], True))
    cover = amrjax.wisca(table, [A, B], by="site", pool=True)
    np.testing.assert_allclose(cover.table[FIGURES], usual.table[FIGURES], atol=1e-4)
    np.testing.assert_allclose(cover.heterogeneity["estimate"], usual.heterogeneity["estimate"], atol=1e-3)
