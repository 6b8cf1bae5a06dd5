"""The simulated intervals against NumPy, and how often they hold a known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import amrjax
from benchmarks.truths import TESTING, A, score, simulate, species
from tests.coverage.tables import BOTH, COLI, FIGURES, KLEBSIELLA, counts, isolates

DRAWS = 200_000
CASES = {
    "one isolate": [(COLI, 1, 1, 1)],
    "0 of n": [(COLI, 40, 40, 0)],
    "n of n": [(COLI, 40, 40, 40)],
    "expected resistance": [("Candida albicans", 5, 0, 0)],
    "a million": [(COLI, 10**6, 10**6, 700_000)],
    "a million, all covered": [(COLI, 10**6, 10**6, 10**6)],
    "millions, mixed": [(COLI, 10**6, 10**6, 900_000), (KLEBSIELLA, 10**6, 900_000, 200_000)],
    "several blocks": [(name, 60 // k, 50 // k, 40 // k) for k, name in enumerate(species(11), start=1)],
    "ninety singletons": [(name, 1, 1, 1) for name in species(90)],
}


def numpy_draws(rows, method):
    """The posterior of docs/wisca-methods.md, written out for one stratum."""
    names, n, tested, covered = map(np.array, zip(*rows, strict=True))
    rng, k = np.random.default_rng(0), len(n) if method == "calibrated" else 1
    half = (1 / k + (1 - 1 / k) * (1 - tested / n) ** 2) / 2
    a, b = (np.where(names == "Candida albicans", shape, half) for shape in (1, 9999))
    theta = rng.beta(a + covered, b + tested - covered, (DRAWS, len(n)))
    return (rng.dirichlet(n + 1 / k, DRAWS) * theta).sum(axis=1)


@pytest.mark.parametrize("method", ["published", "calibrated"])
def test_interval_ends_are_within_four_standard_errors_of_numpys(method):
    table = counts(*((case, row[0], A, *row[1:]) for case in CASES for row in CASES[case]), by=["stratum"])
    found = amrjax.wisca_from_counts(table, simulations=DRAWS, method=method).table.set_index("stratum")
    for case, rows in CASES.items():
        draws = numpy_draws(rows, method)
        assert abs(found.at[case, "coverage"] - draws.mean()) < 4 * stats.sem(draws), case
        for end, level in (("lower", 0.025), ("upper", 0.975)):
            # On the scale of probability, both quantiles have a binomial error.
            z = ((draws < found.at[case, end]).mean() - level) / np.sqrt(2 * level * (1 - level) / DRAWS)
            assert abs(z) < 4, (case, end)


def test_strata_and_regimens_are_independent():
    rows = [(s, name, drug, 20, 20, 10) for s in range(60) for name in species(9) for drug in (A, "SXT")]
    draws = amrjax.wisca_from_counts(counts(*rows, by=["stratum"])).draws().to_numpy().reshape(120, -1)
    for feature in (draws, (draws - 0.5) ** 2):
        z = np.corrcoef(feature)[np.triu_indices(120, 1)] * np.sqrt(1000)
        assert np.abs(z).max() < 5.5
        assert abs(z.std() - 1) < 0.04


def test_regimens_share_one_draw_of_incidence():
    rows = [(name, d, 10**3, 10**3, s) for name, s in ((COLI, 10**3), (KLEBSIELLA, 0)) for d in (A, "SXT")]
    first, second = amrjax.wisca_from_counts(counts(*rows)).draws()[0].to_numpy()
    assert np.corrcoef(first, second)[0, 1] > 0.99


@pytest.mark.parametrize("covered", [8, 32], ids=["as drawn", "flipped"])
def test_sides_masses_and_targets_follow_the_draws(covered):
    table = isolates({"SS": covered, "RS": 40 - covered})
    for side, levels in (("two-sided", [0.1, 0.9]), ("left", [0.2]), ("right", [0.8])):
        cover = amrjax.wisca(table, A, conf_interval=0.8, interval_side=side)
        draws = cover.draws().to_numpy().ravel()
        ends = [0] * (side == "right") + [*np.quantile(draws, levels)] + [1] * (side == "left")
        assert cover.table.loc[0, ["lower", "upper"]].tolist() == pytest.approx(ends, abs=1e-7)
    target = covered / 40 - 0.03
    chance = cover.reaching(target)["p_target"].item()
    assert chance == (draws >= target).mean()
    assert chance == pytest.approx(stats.beta(covered + 0.5, 40.5 - covered).sf(target), abs=0.06)


@pytest.fixture(params=["Zipf", "R's example"])
def long_tail(request):
    if request.param == "Zipf":
        return np.arange(1.0, 91) ** -1.3
    file = request.getfixturevalue("shared") / "data/amr/example_isolates.csv"
    return pd.read_csv(file)["organism"].value_counts().to_numpy()


@pytest.mark.parametrize("n", [30, 100, 500, 2000])
def test_default_intervals_hold_the_truth_on_a_long_tailed_mix(long_tail, n):
    rates = np.random.default_rng(0).beta(4, 1.2, len(long_tail))
    study = simulate(long_tail, rates, strata=1000, n=n, testing=TESTING["each on a random 85%"])
    table = amrjax.wisca(study.table, [A, BOTH], by="site").table
    for regimen, rows in table.groupby("regimen"):
        holds = score(*(rows[x] for x in FIGURES), study.truth[regimen])["holds"]
        assert 0.93 <= holds <= 0.965, regimen  # as docs/validation.md says


def test_rare_species_drag_only_the_published_method_down():
    study = simulate(np.arange(1.0, 91) ** -1.3, 0.95, strata=1000, n=100)
    tables = (amrjax.wisca(study.table, A, by="site", method=m).table for m in ("published", "calibrated"))
    published, calibrated = (score(*(each[x] for x in FIGURES), study.truth[A]) for each in tables)
    assert published["bias"] < -0.05
    assert abs(calibrated["bias"]) < 0.01
    assert 0.94 <= calibrated["holds"] <= 0.97, calibrated


def test_the_methods_agree_on_one_pathogen_with_everything_tested():
    table = isolates({"SS": 20, "SR": 5, "RS": 7, "RR": 3})
    published, calibrated = (amrjax.wisca(table, [A, BOTH], method=m) for m in ("published", "calibrated"))
    pd.testing.assert_frame_equal(published.table, calibrated.table, check_exact=True)
    assert published.table["coverage"].tolist() == [25.5 / 36, 32.5 / 36]
