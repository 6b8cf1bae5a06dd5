"""`amrjax wisca` and `amrjax antibiogram` give what the library gives."""

import shlex
import subprocess
import sys
from pathlib import Path

import jax
import pandas as pd
import pytest
from typer.testing import CliRunner

import amrjax
from amrjax.cli import app
from tests.coverage.tables import as_counts

REGIMENS, TYPED = ["AMC", "AMC + GEN"], '-r AMC --regimen "AMC + GEN"'
CACHE = ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs")


@pytest.fixture(autouse=True)
def isolates(tmp_path, monkeypatch):
    """Work in a folder that holds lab.csv."""
    monkeypatch.chdir(tmp_path)
    table = amrjax.example_isolates(600)
    table.to_csv("lab.csv", index=False)
    return table


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def assert_saves(line, expected):
    run(f"{line} -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.DataFrame(expected), check_dtype=False)


SHARED = [
    ("--by ward --by patient", {"by": ["ward", "patient"]}),
    ("--method published", {"method": "published"}),
    ("--conf-interval 0.8 --interval-side left", {"conf_interval": 0.8, "interval_side": "left"}),
    ("--no-combine-si --only-all-tested", {"combine_si": False, "only_all_tested": True}),
]


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        *SHARED,
        ("--seed 7 --device cpu --no-progress", {"seed": 7}),
        ("--by ward --pool", {"by": "ward", "pool": True}),
    ],
)
def test_wisca_passes_its_options_on(isolates, typed, options):
    assert_saves(f"wisca lab.csv {TYPED} {typed}", amrjax.wisca(isolates, REGIMENS, **options).table)


def test_simulations_are_passed_on(isolates):
    expected = amrjax.wisca(isolates, "AMC", simulations=200_000).table
    assert_saves("wisca lab.csv -r AMC --simulations 200000", expected)


@pytest.mark.parametrize(("typed", "options"), [*SHARED, ("--minimum 5", {"minimum": 5})])
def test_antibiogram_passes_its_options_on(isolates, typed, options):
    expected = amrjax.antibiogram(isolates, REGIMENS, **options).table
    assert_saves(f"antibiogram lab.csv {TYPED} {typed}", expected)


@pytest.mark.parametrize("name", ["wisca", "antibiogram"])
def test_the_result_is_printed_in_full_and_can_be_wide_translated_and_plotted(isolates, name):
    result = getattr(amrjax, name)(isolates, REGIMENS, by="ward")
    line = f"{name} lab.csv {TYPED} --by ward"
    assert run(line).stdout == result.to_string() + "\n"
    assert run(f"{line} --format").stdout == result.format().to_string() + "\n"
    assert run(f"{line} --language es --plot p.svg").stdout == result.format(language="es").to_string() + "\n"
    assert "Gentamicina" in Path("p.svg").read_text()


def test_comparisons_targets_and_pathogens(isolates):
    cover = amrjax.wisca(isolates, REGIMENS, by="ward")
    line = 'wisca lab.csv --by ward --compare AMC "AMC + GEN" --margin 0.2 --plot c.svg --language es'
    assert_saves(line, cover.compare(*REGIMENS, margin=0.2))
    assert "Gentamicina" in Path("c.svg").read_text()
    line = f"wisca lab.csv {TYPED} --by ward --target 0.6 --pathogens by.parquet"
    assert_saves(
        f"{line} --plot u.svg --plot-kind uncovered --stratum ICU --language es", cover.reaching(0.6)
    )
    assert "p_target" in run(line).stdout
    pd.testing.assert_frame_equal(pd.read_parquet("by.parquet"), cover.pathogens)
    drawn = Path("u.svg").read_text()
    assert ("ICU" in drawn, "Escherichia coli" in drawn, "Outpatient" in drawn) == (True, True, False)


def test_counts_as_input_and_as_a_prior(isolates):
    counts = as_counts(amrjax.wisca(isolates, REGIMENS, by="ward"))
    counts.to_csv("counts.csv", index=False)
    assert_saves("wisca counts.csv --counts --by ward", amrjax.wisca_from_counts(counts, by="ward").table)
    expected = amrjax.wisca(isolates, REGIMENS, by="ward", prior=counts, prior_weight=0.3).table
    assert_saves(f"wisca lab.csv {TYPED} --by ward --prior counts.csv --prior-weight 0.3", expected)


@pytest.mark.parametrize(
    ("typed", "choose"),
    [
        ("--first-isolates patient", lambda x: amrjax.first_isolates(x, method="patient")),
        ("--first-isolates episode --episode-days 200", lambda x: amrjax.first_isolates(x, episode_days=200)),
        ("--drop-contaminants --top 4", lambda x: amrjax.top_organisms(amrjax.drop_contaminants(x), 4)),
        ("--organism Enterococcus", lambda x: x[x["organism"].str.startswith("Enterococcus")]),
    ],
)
def test_isolates_can_be_chosen_and_the_rest_are_counted(isolates, typed, choose):
    kept, line = choose(isolates), f"antibiogram lab.csv -r AMC {typed}"
    assert_saves(line, amrjax.antibiogram(kept, "AMC").table)
    assert run(line).stderr == f"Kept {len(kept)} of 600 isolates.\n"


@pytest.mark.parametrize(("order", "kept"), [("--dayfirst", 2), ("--monthfirst", 1)])
def test_the_readers_options_are_passed_on(order, kept):
    export = pd.DataFrame({"Keim": "bug", "patient": "a", "date": ["01/02/2024", "01/03/2024"], "MEM": "4"})
    with pd.ExcelWriter("lab.xlsx") as book:
        export.to_excel(book, sheet_name="Blood", index=False)
        export.assign(MEM="64").to_excel(book, sheet_name="Urine", index=False)
    Path("limits.csv").write_text(
        "guideline,organism,drug,site,breakpoint_S,breakpoint_R\n"
        "EUCAST 2025,Enterobacterales,MEM,Non-meningitis,2,2\n"
        "EUCAST 2025,Enterobacterales,MEM,Meningitis,8,8\n"
        "CLSI 2025,Enterobacterales,MEM,Meningitis,1,2\n"
    )
    run(
        f"antibiogram lab.xlsx -r MEM --sheet Blood --column Keim=organism --alias 'bug=E. coli' {order} "
        "--breakpoints limits.csv --guideline EUCAST --site meningitis --first-isolates episode "
        "--episode-days 10 -o out.csv"
    )
    found = pd.read_csv("out.csv").loc[0, ["organism", "n", "n_susceptible"]]
    assert found.tolist() == ["Escherichia coli", kept, kept]


def test_warnings_go_to_standard_error_as_plain_sentences():
    Path("lab.csv").write_text("organism,AMC\nE. coli,S\nno growth,\n")
    result = run("wisca lab.csv -r AMC")
    assert result.stderr.startswith("Warning: ")
    assert "growth" in result.stderr
    assert result.stdout.startswith("WISCA coverage")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wisca lap.csv -r AMC", "Did you mean 'lab.csv'"),
        ("wisca lab.csv", "No regimen"),
        ("antibiogram lab.csv", "No regimen"),
        ("wisca lab.csv -r 'AMC + nothing'", "nothing"),
        ("wisca lab.csv -r AMC --by wart", "wart"),
        ("wisca lab.csv -r AMC --conf-interval 95", "0.95"),
        ("wisca lab.csv -r AMC --device abacus", "abacus"),
        ("wisca lab.csv -r AMC --language Klingon", "Klingon"),
        ("wisca lab.csv -r AMC --column Keim", "NAME=MEANING"),
        ("wisca lab.csv -r AMC --organism Vibrio", "no isolates of 'Vibrio'"),
        ("wisca lab.csv -r AMC -o out.doc", "out.doc"),
        ("wisca lab.csv -r AMC -o absent/out.csv", "no folder"),
        ("wisca lab.csv -r AMC -o lab.csv", "would replace"),
        ("wisca lab.csv -r AMC -o a.csv --pathogens a.csv", "would replace"),
        ("wisca lab.csv -r AMC -o a.csv --prior a.csv", "would replace"),
        ("antibiogram lab.csv -r AMC -o a.csv --breakpoints a.csv", "would replace"),
        ("wisca lab.csv -r AMC --plot p.png --plot-kind pie", "--plot-kind"),
        ("wisca lab.csv -r AMC --format --target 0.9", "Choose one"),
        ("wisca lab.csv --compare AMC CIP --format", "Choose one"),
        ("wisca lab.csv --compare AMC CIP --language es", "Choose one"),
        ("wisca lab.csv -r AMC --counts", "--counts takes no"),
        ("wisca lab.csv --counts --top 3", "--counts takes no"),
        ("wisca lab.csv --counts", "table of counts"),
        ("wisca lab.csv -r AMC --episode-days 30", "without --first-isolates"),
        ("wisca lab.csv -r AMC --site meningitis", "without --breakpoints"),
        ("wisca lab.csv -r AMC --stratum ICU", "without a --plot"),
        ("wisca lab.csv -r AMC --margin 0.1", "without --compare"),
        ("wisca lab.csv -r AMC --prior-weight 0.1", "without --prior"),
    ],
)
def test_bad_input_gives_one_message_and_no_result(line, message):
    result = run(line, code=2)
    assert result.stdout == ""
    assert result.stderr.startswith("Error: ")
    assert result.stderr.count("\n") == 1
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["lab.csv"]


def test_compiled_programs_are_kept_in_the_users_cache_folder(tmp_path, monkeypatch):
    lab = tmp_path / "lab.csv"
    monkeypatch.undo()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    before = {name: getattr(jax.config, name) for name in CACHE}
    try:
        jax.config.update(CACHE[0], None)
        # The antibiogram compiles nothing, so JAX never opens the cache.
        run(f"antibiogram {shlex.quote(str(lab))} -r AMC")
        assert Path(getattr(jax.config, CACHE[0])).is_relative_to(tmp_path / "amrjax")
    finally:
        for name, value in before.items():
            jax.config.update(name, value)


def test_help_imports_neither_jax_nor_pandas():
    script = """
import sys
from amrjax.cli import app
for command in ([], ["wisca"], ["antibiogram"]):
    app([*command, "--help"], standalone_mode=False)
print(sorted({"jax", "pandas", "numpy"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "--regimen" in output
    assert output.splitlines()[-1] == "[]"


@pytest.mark.parametrize(
    ("rules", "query"),
    [
        ("--filter ward=icu", "ward == 'ICU'"),
        (
            '--filter "ward=ICU|Clinical" --filter "organism!=Gram-positive cocci"',
            "ward != 'Outpatient' and not cocci",
        ),
        ('--filter "date>=2023-01-01" --filter "date<2024-01-01"', "date.dt.year == 2023"),
        ('--filter "age>17" --keep-blank age', "not age <= 17"),
    ],
)
def test_filters_choose_a_cohort_before_first_isolates(isolates, rules, query):
    table = isolates.assign(age=pd.Series(range(600)).mod(90).where(isolates.index % 7 > 0))
    table.to_csv("lab.csv", index=False)
    cohort = table.assign(cocci=table["organism"].str.contains("coccus")).query(query)
    expected = amrjax.wisca(amrjax.first_isolates(cohort), REGIMENS).table
    assert_saves(f"wisca lab.csv {TYPED} {rules} --first-isolates episode", expected)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("--filter ward", "such as 'ward=ICU'"),
        ("--filter wrd=ICU", "Did you mean 'ward'"),
        ("--filter ward=ITU", "which no row has"),
        ('--filter "date>=01/02/2023"', "a date such as 2024-01-31"),
        ("--keep-blank ward", "no effect without a --filter"),
        ("--across-specimens", "no effect without --first-isolates"),
    ],
)
def test_a_bad_filter_is_refused(rules, message):
    assert message in run(f"wisca lab.csv {TYPED} {rules}", 2).output


@pytest.mark.parametrize("output", ["-o out.csv", "-o out.md", "--format -o out.html", "--plot out.svg"])
def test_what_is_saved_carries_the_dates_the_selection_and_the_standard(isolates, output):
    isolates.assign(guideline="EUCAST 14").to_csv("lab.csv", index=False)
    patient = isolates.at[5, "patient"]
    run(
        f"wisca lab.csv {TYPED} --filter ward=ICU --filter patient!={patient} {output} "
        "--first-isolates patient"
    )
    saved = Path(output.split()[-1]).read_text()
    for words in ("EUCAST", "2022-01-", "ICU", "first"):
        assert words in saved
    assert patient not in saved
