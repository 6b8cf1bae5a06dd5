import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrjax import InputError, InputWarning
from amrjax.isolates import category_codes, category_drugs, interpret, read

HEADER = ["organism", "drug", "breakpoint_S", "breakpoint_R", "guideline", "site"]
quiet = pytest.mark.filterwarnings("ignore::amrjax.InputWarning")


def limits(*rows):
    return pd.DataFrame([row + (None,) * (6 - len(row)) for row in rows], columns=HEADER)


def judged(mics, breakpoints, drug="MEM", organism="eco", columns=(), **options):
    isolates = pd.DataFrame({"organism": organism, f"{drug}_mic": mics, **dict(columns)})
    return " ".join(interpret(isolates, breakpoints, **options)[drug].astype(object).fillna("-"))


EUCAST = limits(("Enterobacterales", "meropenem", 2, 8, "EUCAST 2025"))


def test_a_censored_mic_needs_its_whole_interval_in_one_category():
    with pytest.warns(InputWarning, match=r"5 censored MICs spanning .* MEM \(5\)"):
        assert judged(["<=16", ">0.5", "<=4", ">4", ">=8"], EUCAST) == "- - - - -"
    assert judged(["<=2", "<4", "2", "3", "8", "12", ">8", ">=16", None], EUCAST) == "S S S I I R R R -"


def test_clsi():
    table = limits(("eco", "MEM", 1, 4, "CLSI 2024"))
    assert judged(["1", "2", "3", "4", ">2", ">=4"], table) == "S I R R R R"
    assert judged(["2"], table.assign(is_SDD=True)) == "SDD"


@quiet
@given(st.integers(-4, 4), st.integers(0, 3), st.booleans(), st.sampled_from(["", "<", "<=", ">", ">="]))
def test_agrees_with_judging_every_dilution_that_an_mic_allows(s, gap, eucast, sign):
    r = s + gap + (not eucast)
    allowed = {"": [0], "<": range(-20, 0), "<=": range(-20, 1), ">": range(1, 20), ">=": range(20)}[sign]
    expected = []
    for y in range(-6, 9):
        found = {"S" if y + step <= s else "R" if y + step >= r + eucast else "I" for step in allowed}
        expected.append(found.pop() if len(found) == 1 else "-")
    table = limits(("eco", "MEM", 2.0**s, 2.0**r, "EUCAST" if eucast else "CLSI"))
    assert judged([f"{sign}{2.0**y:g}" for y in range(-6, 9)], table) == " ".join(expected)


def test_the_rule_for_r_is_asked_for_only_where_it_matters():
    bare = limits(("eco", "MEM", 2, 8))
    assert judged(["2", "4", "16"], bare) == "S I R"
    with pytest.raises(InputError, match="R > or R >="):
        judged(["8"], bare)
    assert judged(["8"], bare, guideline="CLSI") == "R"
    assert judged(["8"], bare.rename(columns={"breakpoint_R": "R >"})) == "I"
    assert judged(["8"], limits(("eco", "MEM", "≤2", "≥8"))) == "R"


def test_domain_conventions():
    assert judged(["0.125", "0.12", "0.25"], limits(("eco", "MEM", 0.12, 0.12, "EUCAST"))) == "S S R"
    assert judged(["<=0.25", "1"], limits(("eco", "MEM", 0.001, 0.5, "EUCAST"))) == "I R"
    assert judged(["1", "2"], limits(("eco", "MEM", 1, None, "CLSI"))) == "S R"
    assert judged(["<=20", "40", "80", "4/76"], limits(("eco", "SXT", 2, 4, "CLSI")), "SXT") == "S S R R"


def test_the_most_specific_taxon_wins():
    rows = [
        (None, 8),
        ("Enterobacterales", 4),
        ("Klebsiella", 2),
        ("K. pneumoniae", 1),
        ("(unknown name)", 0.5),
    ]
    table = limits(*((taxon, "MEM", limit, limit, "EUCAST") for taxon, limit in rows))
    organisms = ["kpn", "Klebsiella oxytoca", "eco", "sau", "?"]
    assert [judged(["2", "4", "8"], table, organism=each) for each in organisms] == [
        *("R R R", "S R R", "S S R", "S S S", "S S S")
    ]


SITES = limits(
    ("eco", "MEM", 2, 2, "EUCAST", "Non-meningitis, Non-endocarditis"),
    ("Enterobacterales", "MEM", 1, 1, "EUCAST", "Meningitis, Endocarditis"),
    ("eco", "MEM", 4, 4, "EUCAST", "Uncomplicated urinary tract infection"),
    ("eco", "MEM", 8, 8, "EUCAST", "Oral, Uncomplicated urinary tract infection"),
)


@pytest.mark.parametrize(
    ("site", "expected"),
    [(None, "S R R"), ("meningitis", "R R R"), ("uti", "S S R"), ("oral", "S R R"), ("oral, UTI", "S S S")],
)
def test_sites(site, expected):
    assert judged(["2", "4", "8"], SITES, site=site) == expected


def test_a_site_per_isolate_and_no_special_site_unasked():
    assert judged(["4"] * 3, SITES, columns={"source": ["Urine", "blood", None]}, site="source") == "S R R"
    with pytest.raises(InputError, match="other sites only"):
        judged(["4"], SITES.tail(2))


def test_reported_categories_give_way_only_to_what_the_table_shows():
    columns = {"MEM": ["R", "S", "S", "R", "R"], "GEN_mic": "1"}
    with pytest.warns(InputWarning, match=r"(?s)3 reported results changed.*5 MICs with no breakpoint"):
        assert judged(["1", "<=4", ">4", "<=4", None], EUCAST, columns=columns) == "S S - - R"


def test_a_drug_left_with_one_side_of_its_results_cannot_be_used():
    isolates = pd.DataFrame({"organism": "eco", "MEM": ["<=4"] * 20 + ["16"] * 2 + ["1"] * 5})
    with pytest.warns(InputWarning, match="20 censored MICs"):
        table = read(interpret(isolates, EUCAST))
    assert category_drugs(table) == []
    with pytest.raises(InputError, match=r"20 of 27 results .* biased"):
        category_codes(table, "MEM")
    assert category_codes(table.tail(6), "MEM").tolist() == [3, 0, 0, 0, 0, 0]


def test_from_a_file_and_without_changing_the_callers_table(saved):
    path = saved("Our breakpoints\n\nAntibiotic;S ≤;R >\nMeropenem;0,5;2\n")
    isolates = read(pd.DataFrame({"MEM": ["0.5", "2", "4"]}, index=[7, 8, 9]))
    assert interpret(isolates, path)["MEM"].to_dict() == {7: "S", 8: "I", 9: "R"}
    assert list(isolates) == ["MEM_mic"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (EUCAST.drop(columns="breakpoint_R"), {}, "no column for R"),
        (EUCAST.head(0), {}, "no MIC breakpoints"),
        (limits(("eco", "MEM", 22, 16, "EUCAST")), {}, "index 0 .* would be both"),
        (limits(("eco", "MEM", "low", 2, "EUCAST")), {}, "S breakpoint at index 0 .* 'low'"),
        (
            limits(("eco", "MEM", 1, 2, "EUCAST"), ("eco", "MEM", 1, 4, "CLSI")),
            {},
            "Choose one with guideline=",
        ),
        (limits(("eco", "MEM", 1, 2, "EUCAST"), ("eco", "MEM", 1, 4, "EUCAST")), {}, "Two breakpoints apply"),
        (limits(("sau", "MEM", 1, 2, "EUCAST")), {}, "No breakpoint applies"),
        (EUCAST, {"guideline": "CLSI"}, "Choose one"),
        (SITES, {"site": "meningitsi"}, "Did you mean 'meningitis'"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(InputError, match=message):
        judged(["1"], table, **options)


def test_isolates_need_mics_and_an_organism():
    with pytest.raises(InputError, match="no usable MICs"):
        interpret(pd.DataFrame({"organism": "eco", "MEM": ["S"]}), EUCAST)
    with pytest.raises(InputError, match=r"assign\(organism="):
        interpret(pd.DataFrame({"MEM": ["1"]}), EUCAST)
