"""A batch's tables are those of the Python functions."""

import json
import pickle
import shutil
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import amrjax
from amrjax import InputError
from amrjax.batch import executors
from amrjax.cli import app
from amrjax.datasets import example_surveillance
from amrjax.mixture import screening, units
from amrjax.mixture.options import ScreenOptions
from benchmarks import batch

STORED = Path(__file__).parent / "version-1"
DESIGN = """
input = "isolates.csv"
output = "results"
seed = 0

[[wisca]]
name = "by_ward"
regimens = ["AMC", "AMC + CIP"]
by = ["ward"]

[[mdr]]
name = "pairs"
drugs = ["AMP", "CHL"]
by = ["period"]
"""


def assert_same(found, expected):
    assert_frame_equal(found, pd.DataFrame(expected).reset_index(drop=True), check_exact=True)


def test_wisca_with_pooling_a_prior_counts_and_comparisons(config, isolates, tmp_path):
    regimens, file = ["AMC", "AMC + GEN"], tmp_path / "counts.csv"
    counts = {
        "organism": "E. coli",
        "regimen": regimens,
        "isolates": 90,
        "tested": 80,
        "susceptible": [50, 70],
    }
    pd.DataFrame(counts).to_csv(file, index=False)
    ways = {
        "alone": {"interval_side": "left", "method": "published", "seed": 3},
        "pooled": {"pool": True},
        "prior": {"prior": file, "prior_weight": 0.5},
    }
    shared = {"regimens": regimens, "by": ["ward"], "compare": [regimens[::-1]], "pathogens": True}
    analyses = [{"name": name, "shard_size": 2, **shared, **own} for name, own in ways.items()]
    tables = amrjax.run(config | {"seed": 7, "wisca": [*analyses, {"name": "sums", "counts": file}]}).tables
    for name, own in ways.items():
        cover = amrjax.wisca(isolates, regimens, by=["ward"], **{"seed": 7} | own)
        assert_same(tables[name], cover.table)
        assert_same(tables[f"{name}.pathogens"], cover.pathogens)
        assert_same(tables[f"{name}.comparisons"], cover.compare(*regimens[::-1]))
        if name == "pooled":
            assert_same(tables["pooled.heterogeneity"], cover.heterogeneity)
    assert_same(tables["sums"], amrjax.wisca_from_counts(file, seed=7).table)
    assert_same(pickle.loads(pickle.dumps(cover)).reaching(0.7), cover.reaching(0.7))


def test_mixture_screen_with_a_failed_fit_and_then_its_alerts(tmp_path, monkeypatch):
    amrjax.save_table(example_surveillance(4000), tmp_path / "isolates.csv")
    (path := tmp_path / "run.toml").write_text(DESIGN)
    prepared = screening.prepare(
        amrjax.add_periods(tmp_path / "isolates.csv"), ScreenOptions(drugs=["AMP", "CHL"], by="period")
    )
    sample, fitted, years = (
        units.sample,
        [],
        {data.cells.n: label[-1] for data, label in prepared.units.tasks},
    )

    def flaky(sets, *rest):
        fitted.append(year := years[sets[0].cells.n])
        if year == "2024" and fitted.count("2024") == 1:
            raise MemoryError("out of memory")
        return sample(sets, *rest)

    monkeypatch.setattr(units, "sample", flaky)
    result = CliRunner().invoke(app, ["run", str(path), "--no-progress"])
    assert result.exit_code == 1 and "2024, AMP, CHL: MemoryError: out of memory" in result.stderr
    assert list(amrjax.open_run(tmp_path / "results").tables) == ["by_ward"]

    run = amrjax.run(path)
    assert sorted(fitted) == ["2023", "2024", "2024"]
    screen = amrjax.screen_mdr(amrjax.add_periods(tmp_path / "isolates.csv"), ["AMP", "CHL"], by="period")
    assert_same(run.tables["pairs"], screen.table)
    assert_same(run.tables["pairs.changes"], pickle.loads(pickle.dumps(screen)).changes())
    page = (run.folder / "report.html").read_text("utf-8")
    assert page.index("Chloramphenicol: share with raised MICs to both rose") < page.index("<h2>Coverage")


def test_workers_get_no_more_as_the_isolates_grow(config, isolates, monkeypatch):
    sizes, run_shard = [], executors.run_shard
    monkeypatch.setattr(
        executors, "run_shard", lambda shard: sizes.append(len(pickle.dumps(shard))) or run_shard(shard)
    )
    for copies in (1, 20):
        pd.concat([isolates] * copies).to_parquet(config["input"])
        amrjax.run(config)
    assert len(sizes) == 10 and sizes[:5] == sizes[5:]


def test_the_benchmark_times_a_run_and_a_rerun(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "REGIMENS", ["AMC", "AMC + GEN"])
    monkeypatch.setattr(batch, "FILES", 2)
    batch.write_files(tmp_path, 1000, 4)
    figures = batch.timed(str(tmp_path), "cpu")
    assert [figures[key] for key in ("rows", "strata", "shards", "rerun_shards")] == [1000, 4, 1, 0]


def test_the_record_says_where_the_results_came_from(config):
    run = amrjax.run(config | {"seed": 5})
    record = json.loads((run.folder / "run.json").read_text())
    assert record["inputs"][0]["sha256"] == sha256(Path(config["input"]).read_bytes()).hexdigest()
    assert record["config"] == config | {"seed": 5} and record["analyses"][0]["options"]["seed"] == 5
    assert sum(record["devices"].values()) == 5 and {"jax", "code"} < set(record["versions"])
    assert {"read", "count", "compute", "report", "total"} < set(record["timings"])
    assert set(record["outputs"]) == {"sites.csv", "sites.parquet", "report.html"}
    assert_frame_equal(pd.read_csv(run.folder / "sites.csv", keep_default_na=False), run.tables["sites"])
    # Whoever reads a folder of this version may count on the keys of the stored one.
    stored = amrjax.open_run(STORED).record
    assert set(stored) <= set(record) and set(stored["analyses"][0]) <= set(record["analyses"][0])


def test_a_stored_folder_of_version_1_opens_and_a_later_one_is_refused(tmp_path):
    run = amrjax.open_run(STORED)
    assert run.record["format_version"] == 1 and list(run.tables) == ["wards"]
    assert run.tables["wards"].groupby("ward")["n"].first().sum() == 200
    assert_frame_equal(pd.read_csv(STORED / "wards.csv", keep_default_na=False), run.tables["wards"])

    folder = shutil.copytree(STORED, tmp_path / "copy")
    (folder / "wards.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="has changed since"):
        amrjax.open_run(folder).tables["wards"]
    (folder / "run.json").write_text(json.dumps(run.record | {"format_version": 2}))
    with pytest.raises(InputError, match="format version 2, and this amrjax knows only version 1"):
        amrjax.open_run(folder)
    with pytest.raises(InputError, match="format version 2"):
        amrjax.run(run.record["config"] | {"output": folder})
    with pytest.raises(InputError, match="No run has finished"):
        amrjax.open_run(tmp_path)
