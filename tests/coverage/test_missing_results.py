"""Combinations with untested agents, inference from surrogates, and selective testing."""

import itertools

import numpy as np
import pytest

import amrjax
from amrjax.coverage.counts.contingency import ContingencyTable
from amrjax.coverage.counts.results import COVERS, FAILS, UNTESTED
from benchmarks.truths import TESTING, A, B, apart, simulate
from tests.coverage.tables import BOTH, isolates, stack


def row(table, regimen, **options):
    return amrjax.wisca(table, regimen, **options).table.iloc[0]


def compatible(patterns):
    """``[patterns, cells]``, and which cells any agent covers."""
    cells = list(itertools.product("SR", repeat=len(next(iter(patterns)))))
    member = [[all(x in ("-", y) for x, y in zip(p, cell, strict=True)) for cell in cells] for p in patterns]
    return np.array(member), np.array(["S" in cell for cell in cells])


def slow_em(patterns, prior):
    (member, covers), n = compatible(patterns), np.array(list(patterns.values()))
    shares = np.full(member.shape[1], 1 / member.shape[1])
    for _ in range(5000):
        filled = n @ (member * shares / (member @ shares)[:, None])
        shares = (filled + prior) / (filled + prior).sum()
    return shares, filled @ covers


def gibbs(patterns, chains=3000):
    """Draws of the coverage, by data augmentation under the joint table's prior of a half in each cell."""
    (member, covers), n = compatible(patterns), np.array(list(patterns.values()))
    rng, prior = np.random.default_rng(0), 0.5
    shares = np.ones((chains, len(covers)))
    for _ in range(150):
        chances = member * shares[:, None]
        shares = rng.gamma(prior + rng.multinomial(n, chances / chances.sum(-1, keepdims=True)).sum(axis=1))
    return shares @ covers / shares.sum(axis=1)


@pytest.mark.parametrize("agents", [2, 3, 4])
def test_the_joint_table_is_the_fixed_point_of_em(agents):
    rng = np.random.default_rng(agents)
    texts = ["".join(each) for each in itertools.product("SR-", repeat=agents)][:-1]
    codes = np.array([[{"S": COVERS, "R": FAILS, "-": UNTESTED}[x] for x in text] for text in texts])
    cells = np.array(list(itertools.product([True, False], repeat=agents)))
    table = ContingencyTable(codes, cells, cells.any(axis=1)[None], np.ones(agents, bool))
    counts = rng.poisson(rng.gamma(0.5, 30, (len(texts), 3))).astype(float)
    shares, _ = table._maximise(counts, np.full((len(cells), 3), 0.3))
    for found, n in zip(shares.T, counts.T, strict=True):
        np.testing.assert_allclose(found, slow_em(dict(zip(texts, n, strict=True)), 0.3)[0], rtol=1e-4)


@pytest.mark.parametrize(
    "patterns",
    [
        {"SS": 20, "SR": 5, "RS": 6, "RR": 11, "S-": 95, "R-": 63},
        {"S-": 48, "RS": 10, "RR": 22, "-S": 72, "-R": 48},
        {"SS": 48, "SR": 12, "RS": 12, "RR": 28, "S-": 60, "R-": 40, "-S": 60, "-R": 40},
        {"SSS": 30, "RSR": 8, "RRS": 7, "RRR": 20, "S--": 50, "RR-": 25, "-RR": 10, "SRR": 9, "R-S": 6},
    ],
    ids=["random subset", "mixed", "independent", "three agents"],
)
def test_the_reduced_beta_has_ems_mean_and_a_gibbs_samplers_interval(patterns):
    drugs = [A, B, "GEN"][: len(next(iter(patterns)))]
    found = row(isolates(patterns, drugs), " + ".join(drugs), simulations=200_000)
    exact = gibbs(patterns)
    # The Beta is an approximation, held to a quarter of the posterior's sd.
    ends = np.quantile(exact, [0.025, 0.975])
    assert found[["lower", "upper"]].tolist() == pytest.approx(ends, abs=exact.std() / 4)
    covered = slow_em(patterns, 0.5)[1]
    assert found["coverage"] == pytest.approx((0.5 + covered) / (1 + sum(patterns.values())), abs=1e-5)


@pytest.mark.parametrize("testing", TESTING)
def test_a_combination_is_within_a_point_of_the_truth(testing):
    table = simulate(np.ones(1), n=200_000, testing=TESTING[testing]).table
    assert row(table, BOTH)["coverage"] == pytest.approx(0.72, abs=0.01)


def test_the_published_and_complete_row_counts_keep_their_known_biases():
    subset = simulate(np.ones(1), n=200_000, testing=TESTING["second on a random 20%"]).table
    cascade = simulate(np.ones(1), n=200_000, testing=TESTING["second only where the first fails"]).table
    assert row(subset, BOTH, method="published")["coverage"] == pytest.approx(0.918, abs=0.005)
    for method in ("published", "calibrated"):
        options = {"method": method, "only_all_tested": True}
        assert row(subset, BOTH, **options)["coverage"] == pytest.approx(0.72, abs=0.01)
        assert row(cascade, BOTH, **options)["coverage"] == pytest.approx(0.30, abs=0.01)


@pytest.mark.parametrize("n", [40, 400, 100_000])
@pytest.mark.parametrize(("first", "second"), [(0.6, 0.6), (0.95, 0.1), (0.1, 0.1)])
def test_agents_never_tested_together_are_no_worse_than_the_best_and_stay_uncertain(n, first, second):
    table = simulate(np.ones(1), first, (second, second), n=n, testing=apart).table
    *alone, both = amrjax.wisca(table, [A, B, BOTH]).table.itertuples()
    best = max(each.coverage for each in alone)
    assert both.coverage >= best - 1e-12
    # All that the data say is that it lies between the best agent and the sum of both.
    assert both.upper - both.lower > (min(first + second, 1) - max(first, second)) / 2
    assert "Outcome unknown" in both.note


def test_an_agent_drops_out_where_resistance_is_expected():
    table = isolates({"S-": 30, "R-": 10, "RS": 2}, [A, "VAN"])
    cover = amrjax.wisca(table, [A, f"{A} + VAN"])
    assert cover.table["coverage"].tolist() == [30.5 / 43] * 2
    assert cover.table["note"].tolist() == ["", ""]
    assert cover.overridden == {"VAN": 2}
    assert "counted as resistant by a clinical rule: 2 VAN." in repr(cover)


def test_inference_fills_only_missing_results_and_only_by_default():
    table = isolates({"-S": 30, "-R": 10, "RS": 2}, ["TZP", "FOX"], "Staphylococcus aureus")
    cover = amrjax.wisca(table, "TZP")
    assert cover.table.loc[0, ["coverage", "n_tested"]].tolist() == [30.5 / 43, 42]
    assert cover.inferred == {"TZP": 40}
    assert "inferred from related drugs: 40 TZP." in repr(cover)
    published = amrjax.wisca(table, "TZP", method="published")
    assert (published.table.at[0, "n_tested"], published.inferred) == (2, {})


@pytest.mark.parametrize(
    ("organism", "drug", "surrogate", "patterns", "truth"),
    [
        # Penicillin S implies S, and R nothing. A fifth are tested directly.
        ("S. pneumoniae", "CRO", "PEN", {"SS": 1200, "-S": 4800, "SR": 400, "RR": 400, "-R": 3200}, 0.8),
        # Levofloxacin R implies R, and S nothing.
        ("S. aureus", "CIP", "LVX", {"RR": 600, "-R": 2400, "SS": 1260, "RS": 140, "-S": 5600}, 0.63),
    ],
)
def test_a_rule_with_one_outcome_adds_no_bias(organism, drug, surrogate, patterns, truth):
    table = isolates(patterns, [drug, surrogate], organism, GEN="R")
    cover = amrjax.wisca(table, [drug, f"{drug} + GEN"])
    assert (cover.table["n_inferred"] + cover.table["n_assumed"] > 2000).all()
    assert cover.table["coverage"].tolist() == pytest.approx([truth] * 2, abs=0.002)
    assert amrjax.antibiogram(table, drug).table.at[0, "susceptible"] == pytest.approx(truth, abs=0.002)


def test_a_rule_with_one_outcome_and_no_direct_tests_leaves_the_rest_unknown():
    found = row(isolates({"-S": 700, "-R": 300}, ["CRO", "PEN"], "S. pneumoniae"), "CRO")
    assert found["lower"] < 0.76
    assert found["upper"] > 0.94
    assert "Outcome unknown" in found["note"]


def test_piperacillin_tazobactam_no_longer_ranks_below_amoxicillin_clavulanate(r_example):
    published, calibrated = (
        amrjax.wisca(r_example, ["TZP", "AMC"], method=method).table["coverage"].tolist()
        for method in ("published", "calibrated")
    )
    assert published == pytest.approx([0.697, 0.738], abs=0.005)
    assert calibrated[0] >= calibrated[1]


def test_a_drug_tested_only_after_another_fails_gets_no_confident_number():
    table = simulate(np.ones(1), n=2000, testing=TESTING["second only where the first fails"]).table
    cover = amrjax.wisca(table, [B, BOTH])
    alone, both = cover.table.itertuples()
    assert np.isnan(alone.coverage)
    assert alone.note.startswith("No estimate.")
    assert "Selective testing" in alone.note
    assert "Meropenem" in alone.note
    assert both.note == ""
    assert "Selective testing" in row(table, B, method="published")["note"]
    classical = amrjax.antibiogram(table, B).table.iloc[0]
    assert np.isnan(classical["susceptible"])
    assert "Selective testing" in classical["note"]


def test_partly_selective_testing_is_corrected_and_random_gaps_are_not_flagged():
    selective = isolates({"SS": 480, "SR": 120, "S-": 5400, "RS": 1200, "RR": 2800}, site="selective")
    random = isolates({"SS": 480, "SR": 120, "S-": 5400, "RS": 120, "RR": 280, "R-": 3600}, site="random")
    table = amrjax.wisca(stack(random, selective), B, by="site").table
    assert table["coverage"].tolist() == pytest.approx([0.6, 0.6], abs=0.002)
    assert table["note"].str.contains("Selective").tolist() == [False, True]


def test_a_drug_that_the_organism_is_expected_to_resist_cues_no_testing():
    one, other = ({"SR": 380, "RR": 20, "-R": 50}, {"-R": 150, "-S": 100})  # only the first tests the agent
    table = stack(isolates(one, [A, "VAN"]), isolates(other, [A, "VAN"]))
    found, without = (amrjax.antibiogram(each, A).table for each in (table, table.drop(columns="VAN")))
    assert found.at[0, "note"] == "" and found.equals(without)
