"""Overrides, and rules as priors: against a loop over the isolates, and against known truths."""

import numpy as np
import pandas as pd
import pytest

import amrjax
from amrjax import InputError, reference
from amrjax.coverage.counts.counting import count_isolates
from amrjax.coverage.counts.outcomes import IsolateOutcomes
from amrjax.coverage.counts.results import COVERS, FAILS, UNTESTED
from amrjax.coverage.options import CountingOptions
from benchmarks.truths import score, wrong_prior
from tests.coverage.tables import COLI, FIGURES, KLEBSIELLA, counts, isolates, stack

AUREUS = "Staphylococcus aureus"
ORGANISMS = [
    COLI,
    KLEBSIELLA,
    AUREUS,
    "Enterococcus faecalis",
    "Streptococcus pneumoniae",
    "Salmonella enterica",
]
DRUGS = [
    "PEN",
    "AMP",
    "OXA",
    "AMC",
    "TZP",
    "CZO",
    "FOX",
    "CXM",
    "CTX",
    "CRO",
    "CAZ",
    "FEP",
    "ETP",
    "IPM",
    "MEM",
    "GEN",
    "TOB",
    "AMK",
    "NAL",
    "CIP",
    "LVX",
    "ERY",
    "CLI",
    "VAN",
    "TEC",
]
CATEGORY = {0: "S", 2: "I", 3: "R"}


def row(table, regimen, **options):
    return amrjax.wisca(table, regimen, **options).table.iloc[0]


def slow_outcome(organism, drug, results):
    """One isolate's outcome, and the rule that is its prior if it has one."""
    own = results.get(drug)
    if reference.resistance_source(organism, drug) or reference.ineffective_source(organism, drug):
        return FAILS if own else UNTESTED, None
    met = [
        rule for rule in reference.inference_rules(organism, drug) if results.get(rule.surrogate) in rule.when
    ]
    if own:
        return FAILS if own == "R" or any(rule.overrides for rule in met) else COVERS, None
    if not met:
        return UNTESTED, reference.expected_susceptibility(organism, drug)
    if met[0].probability == 1:
        return FAILS if met[0].then == "R" else COVERS, None
    return UNTESTED, None if met[0].probability == 0.5 else met[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_rules_do_what_a_loop_over_the_isolates_does(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(["S", "I", "R", None], (400, len(DRUGS) + 2), p=[0.2, 0.02, 0.05, 0.73])
    table = pd.DataFrame(cells, columns=[*DRUGS, "ESBL", "mecA"]).replace(
        {"ESBL": {"I": None}, "mecA": {"I": None}}
    )
    options = CountingOptions(regimens=DRUGS)
    found = count_isolates(table.assign(organism=rng.choice(ORGANISMS, 400)), options, (), False).isolates
    agents = IsolateOutcomes(found, [(drug,) for drug in DRUGS], options).agents
    names = found.pathogens.named(found.pathogen)
    results = [{drug: CATEGORY.get(codes[i]) for drug, codes in found.results.items()} for i in range(400)]

    def rows_in(isolates):
        return np.flatnonzero(found.each.within(isolates)).tolist()

    for drug, agent in agents.items():
        outcomes, priors = zip(*map(slow_outcome, names, [drug] * 400, results), strict=True)
        assert found.each.outcomes([agent.outcome])[0].tolist() == list(outcomes), drug
        blanks = [i for i, prior in enumerate(priors) if prior]
        assert (rows_in(agent.priors.blanks) if agent.priors else []) == blanks, drug
        for case in range(len(agent.priors.pathogen)) if blanks else ():
            own = rows_in(
                found.sets.joined(agent.priors.parts.take(np.flatnonzero(agent.priors.parts.label == case)))
            )
            rule, organism = priors[own[0]], names[own[0]]
            rules = reference.inference_rules(organism, drug)
            usual = isinstance(rule, float)
            chance = rule if usual else 1 - rule.probability if rule.then == "R" else rule.probability
            assert agent.priors.probability[case] == pytest.approx(chance)
            earlier = [
                other
                for other in (rules if usual else rules[: rules.index(rule)])
                if results[own[0]].get(other.surrogate) is not None
            ]
            like = [
                i
                for i, each in enumerate(results)
                if names[i] == organism
                and each[drug]
                and (usual or each[rule.surrogate] == results[own[0]][rule.surrogate])
                and not any(each.get(other.surrogate) in other.when for other in earlier)
            ]
            evidence, tested = agent.priors.like, np.zeros(found.sets.words, np.uint64)
            of_case = evidence.cases.pathogen == case
            tested[evidence.words[of_case]] = evidence.tested[of_case]
            assert rows_in(tested) == like, (drug, rule)


def test_a_prior_has_the_mean_and_interval_of_its_beta_binomial():
    table = isolates({"SS": 16, "SR": 4, "S-": 180, "RS": 20, "RR": 10}, ["CRO", "MEM"], KLEBSIELLA)
    rule = next(x for x in reference.inference_rules(KLEBSIELLA, "MEM") if x.surrogate == "CRO")
    rng = np.random.default_rng(0)
    covered = 36 + rng.binomial(
        180, rng.beta(5 * rule.probability + 16, 5 * (1 - rule.probability) + 4, 10**6)
    )
    draws, found = rng.beta(covered + 0.5, 230.5 - covered), row(table, "MEM", simulations=200_000)
    assert found["coverage"] == pytest.approx(draws.mean(), abs=0.001)
    assert found[["lower", "upper"]].tolist() == pytest.approx(
        np.quantile(draws, [0.025, 0.975]), abs=draws.std() / 8
    )


@pytest.mark.parametrize("untested", [100, 900, 50_000])
@pytest.mark.parametrize("with_partners", [False, True], ids=["meropenem alone", "with other carbapenems"])
def test_a_wrong_prior_is_overruled_by_a_hundred_tested(untested, with_partners):
    patterns = {"SSS": 80, "SRR": 20} if with_partners else {"SS-": 80, "SR-": 20}
    table = isolates(patterns | {"S--": untested}, ["CRO", "MEM", "ETP"], KLEBSIELLA)
    found = row(table, "MEM")
    assert found["coverage"] == pytest.approx(0.8, abs=0.01) and found["lower"] < 0.8 < found["upper"]
    assert amrjax.antibiogram(table, "MEM").table.at[0, "susceptible"] == pytest.approx(0.8, abs=0.01)


def test_intervals_hold_the_truth_against_a_wrong_prior():
    study = wrong_prior(strata=1000, tested=100, untested=200)
    table = amrjax.wisca(study.table, "MEM", by="site").table
    found = score(*(table[x] for x in FIGURES), study.truth["MEM"])
    assert abs(found["bias"]) < 0.01 and 0.92 <= found["holds"] <= 0.98


def test_failures_that_alone_are_released_do_not_speak_for_the_blanks():
    found = row(isolates({"S-": 1900, "SR": 4, "RS": 96}, ["CRO", "MEM"]), "MEM")
    assert found["coverage"] == pytest.approx(0.998, abs=0.003)


def test_assumed_agents_that_fail_together_stay_together():
    """A fifth resist both, and a tenth of the isolates are tested."""
    patterns = {"SSS": 8000, "SRR": 2000, "S--": 80_000, "SS-": 8000, "SR-": 2000}
    cover = amrjax.wisca(isolates(patterns, ["CRO", "MEM", "FEP"], KLEBSIELLA), ["FEP", "MEM + FEP"])
    assert cover.table["coverage"].tolist() == pytest.approx([0.8, 0.8], abs=0.002)
    assert cover.compare("MEM + FEP", "FEP").at[0, "difference"] == pytest.approx(0, abs=0.002)


def test_a_warning_sign_stops_a_reassuring_rule():
    assert row(isolates({"S-": 100}, ["CRO", "ETP"], KLEBSIELLA), "MEM")["coverage"] > 0.99
    assert row(isolates({"SR": 100}, ["CRO", "ETP"], KLEBSIELLA), "MEM")["coverage"] < 0.5
    assert row(isolates({"SI": 100}, ["CRO", "ETP"], KLEBSIELLA), "MEM")["note"].startswith("No estimate.")


@pytest.mark.parametrize(
    ("organism", "marker", "drug", "reported", "truth"),
    [
        (AUREUS, "D-test", "CLI", "S", 0.7),
        (AUREUS, "Cefoxitin screen", "AMC", "S", 0.7),
        (AUREUS, "mecA PCR", "CPT", "S", 1),
        ("Enterococcus faecium", "VRE", "VAN", None, 0.7),
        (COLI, "ESBL", "CRO", "S", 1),
        (COLI, "ESBL", "CRO", None, 0.7),
        (KLEBSIELLA, "Carbapenemase", "ETP", None, 0.7),
    ],
)
def test_a_marker_overrides_or_informs(organism, marker, drug, reported, truth):
    table = pd.DataFrame(
        {"organism": organism, marker: ["+"] * 300 + [None] * 700, drug: [reported] * 300 + ["S"] * 700}
    )
    assert row(table, drug)["coverage"] == pytest.approx(truth, abs=0.02)
    assert row(amrjax.read(table, columns={marker: "other"}), drug)["coverage"] > 0.99


@pytest.mark.parametrize("flag", ["name", "result"])
def test_the_flagged_say_nothing_of_the_unflagged(flag):
    table = isolates({"R-": 70, "--": 30}, ["FOX", "FLC"], AUREUS)
    if flag == "name":
        table = table.assign(organism=table["organism"].mask(table.pop("FOX") == "R", "MRSA"))
    found = row(table, "FLC")
    assert found["coverage"] == pytest.approx(0.15, abs=0.01) and found["upper"] > 0.27
    assert "Outcome unknown (30% of isolates)" in found["note"]


def test_a_selectively_tested_surrogate_is_found_out():
    table = isolates({"S-": 5400, "SS": 540, "SR": 60, "RS": 1600, "RR": 2400}, ["SXT", "CTX"])
    assert row(table, "CRO")["coverage"] == pytest.approx(0.7, abs=0.002)


def test_a_drug_needs_a_column_unless_a_rule_can_fill_it():
    table = isolates({"S": 10}, ["OXA"], AUREUS)
    assert row(table, "flucloxacillin + VAN")["n_inferred"] == 10
    for regimen, options in (("CIP", {}), ("FLC", {"method": "published"})):
        with pytest.raises(InputError, match="The table has no results for"):
            amrjax.wisca(table, regimen, **options)
    with pytest.raises(InputError, match="MICs but no S/I/R"):
        amrjax.wisca(table.assign(VAN="<=1"), "VAN")
    with pytest.raises(InputError, match="only disk zones"):
        amrjax.wisca(table.assign(VAN_disk=17), "VAN")


def test_an_assumption_is_named_from_two_points():
    tables = [
        stack(isolates({"S": 100 - n}, ["CRO"]), isolates({"-": n}, ["CRO"], "N. meningitidis"))
        for n in (3, 4)
    ]
    assert [row(table, "CRO")["note"][:24] for table in tables] == ["", "Assumed (4% of isolates)"]


def test_counts_take_the_rules_that_need_no_other_result():
    rows = [
        ("Streptococcus pyogenes", "FLC", 100, 0, 0),
        ("MRSA", "FLC", 40, 0, 0),
        ("MSSA", "FLC", 60, 60, 60),
        ("Salmonella enterica", "GEN", 100, 100, 100),
    ]
    table = counts(*((site, *each) for site, each in zip("abbc", rows, strict=True)), by=["stratum"])
    found = amrjax.wisca_from_counts(table).table.set_index(["stratum", "regimen"])
    assert found.loc[[("a", "FLC"), ("b", "FLC"), ("c", "GEN")], "coverage"].tolist() == pytest.approx(
        [0.99, 0.6, 0], abs=0.005
    )
    assert (
        "judged from MRSA" in found.at[("b", "FLC"), "note"]
        and "Not a treatment" in found.at[("c", "GEN"), "note"]
    )


def test_a_class_stands_for_each_of_its_drugs(example):
    cover = amrjax.wisca(
        example, ["Carbapenem", "AMC + aminoglycosides", "aminoglycosides + aminoglycosides"]
    )
    assert list(cover.regimens) == ["MEM", "AMC + GEN", "AMC + TOB", "GEN + TOB"]
    with pytest.raises(InputError, match="no results for any of the polymyxins"):
        amrjax.wisca(example, "MEM + polymyxins")


@pytest.mark.parametrize(
    ("plain", "flagged", "drug"), [(AUREUS, "MRSA", "OXA"), (COLI, "E. coli ESBL", "CRO")]
)
def test_a_drug_that_is_reported_only_beside_a_flag_says_nothing_of_the_rest(plain, flagged, drug):
    table = stack(isolates({"-S": 70}, [drug, "SXT"], plain), isolates({"RS": 30}, [drug, "SXT"], flagged))
    assert amrjax.wisca(table, drug).table[FIGURES].isna().all(axis=None)


@pytest.mark.parametrize(
    ("plain", "flagged", "drug", "right"),
    [
        ("Gram-negative rods", "Gram negative bacilli (ESBL)", "CRO", 0.62),
        ("Gram-negative rods", "Carbapenem-resistant Gram-negative rods", "MEM", 0.66),
        (AUREUS, "Vancomycin-resistant Staphylococcus aureus", "VAN", 0.6),
    ],
)
def test_a_flag_counts_in_an_unusual_organism(plain, flagged, drug, right):
    table = stack(isolates({"S": 60}, [drug], plain), isolates({"-": 40}, [drug], flagged))
    assert amrjax.wisca(table, drug).table["coverage"].item() == pytest.approx(right, abs=0.01)


def test_an_unreadable_marker_is_a_lost_result():
    table = isolates({"S": 100}, ["CLI"], AUREUS, **{"D test": ["neg"] * 85 + ["see report"] * 15})
    with pytest.warns(amrjax.InputWarning):
        found = amrjax.wisca(table, "CLI").table.iloc[0]
    assert found["lower"] < 0.8 and found["note"].startswith("Lost results (15%")


@pytest.mark.parametrize(
    ("rows", "right", "note"),
    [
        ([("MSSA", "MEM", 60, 60, 60), ("MRSA", "MEM", 40, 40, 40)], 0.6, "Overridden (40%"),
        ([("MSSA", "MEM", 60, 60, 60), ("MRSA", "MEM", 40, 4, 4)], 0.6, "Overridden (4%"),
        ([("MSSA", "FLC + GEN", 60, 60, 60), ("MRSA", "FLC + GEN", 40, 0, 0)], 0.8, "Assumed (40%"),
        (
            [("Salmonella", "AMP + GEN", 100, 100, 98), ("Salmonella", "AMP", 100, 100, 60)],
            0.6,
            "Not a treatment",
        ),
        ([("Salmonella", "AMP + GEN", 100, 100, 98)], 0.975, "May be too high (98%"),
    ],
)
def test_counts_give_no_credit_to_a_useless_agent(rows, right, note):
    found = amrjax.wisca_from_counts(counts(*rows)).table.iloc[0]
    assert found["coverage"] == pytest.approx(right, abs=0.01) and note in found["note"]
