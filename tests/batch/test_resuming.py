import errno
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import amrjax
from amrjax import InputError, InputWarning
from amrjax.batch import IncompleteRun, OutputError
from amrjax.batch.folder import Folder
from amrjax.cli import app
from amrjax.coverage.simulate.simulation import Simulation
from amrjax.runtime.storage import code_version

KILL = """
replace, left = os.replace, [{}]
def dying(source, target):
    left[0] -= str(source).endswith("amrjax-part") and not str(target).endswith("amrjax-part")
    if not left[0]:
        os.kill(os.getpid(), 9)
    replace(source, target)
os.replace = dying
"""


def shards(config):
    return {file: file.stat().st_mtime_ns for file in Path(config["output"]).glob(".amrjax/shards/*")}


def counting(config, name, drug):
    """The config with an antibiogram alone, which is quick."""
    return config | {"wisca": None, "antibiogram": [{"name": name, "regimens": [drug]}]}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_again_and_again_it_redoes_no_shard_and_gives_the_same_tables(config, elsewhere, snapshot):
    whole = amrjax.run(config | {"output": config["output"] + "-whole"})
    # First with the third shard half saved, then with one output in place.
    finished = {}
    for renames, expected in ((3, 2), (6, 5)):
        assert elsewhere(config, KILL.format(renames)).returncode == -signal.SIGKILL
        assert len(shards(config)) == expected and finished.items() <= shards(config).items()
        finished = shards(config)
        with pytest.raises(InputError, match="No run has finished"):
            amrjax.open_run(config["output"])
    assert len(snapshot(config["output"])) == 1
    run = amrjax.run(config)
    assert run.record["shards"] == {"computed": 0, "reused": 5, "damaged": 0, "failed": 0}
    assert shards(config) == finished and not list(run.folder.glob(".amrjax/staging/*"))
    assert snapshot(run.folder)["sites.csv"] == snapshot(whole.folder)["sites.csv"]


def test_stopped_at_any_step_of_publishing_the_folder_mixes_no_runs(config, monkeypatch, snapshot):
    earlier, later = counting(config, "a", "AMC"), counting(config, "a", "GEN")
    new = snapshot(amrjax.run(later).folder)
    old = snapshot(folder := amrjax.run(earlier).folder)
    for stop in count(1):
        calls = count(1)

        def stopping(function, calls=calls, stop=stop):
            def call(*arguments, **options):
                if next(calls) == stop:
                    raise KeyboardInterrupt
                return function(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", stopping(os.replace))
            patch.setattr(Path, "unlink", stopping(Path.unlink))
            try:
                amrjax.run(later)
                break
            except KeyboardInterrupt:
                found = snapshot(folder)
        tables = {name: content for name, content in found.items() if name.startswith("a.")}
        assert tables.items() <= old.items() or tables.items() <= new.items()
        assert "run.json" not in found or (len(amrjax.open_run(folder).tables["a"]) and len(found) == 4)
        amrjax.run(earlier)
    assert stop > 10


def test_only_what_is_damaged_or_changed_is_computed_again(config, isolates, monkeypatch):
    first = amrjax.run(config).tables["sites"]
    damaged = next(iter(shards(config)))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    run = amrjax.run(config)
    assert run.record["shards"] == {"computed": 1, "reused": 4, "damaged": 1, "failed": 0}
    assert_frame_equal(run.tables["sites"], first, check_exact=True)

    def due(**changes):
        row = amrjax.run(config | changes, dry_run=True).table.iloc[0]
        return row["fits"] - row["finished"], row["shards"]

    more = [isolates[:30].assign(site="a new site"), isolates[:1].assign(site="site 7")]
    pd.concat([*more, isolates[::-1]]).to_parquet(config["input"])
    assert due() == (2, 1) and due(seed=1) == (11, 6)
    assert due(wisca=[config["wisca"][0] | {"conf_interval": 0.9}]) == (11, 6)
    expected = amrjax.wisca(config["input"], ["AMC", "AMC + GEN"], by="site").table
    assert_frame_equal(amrjax.run(config).tables["sites"], expected, check_exact=True)
    before = shards(config)
    monkeypatch.setitem(code_version(), "code", "edited")
    assert amrjax.run(config).record["shards"]["reused"] == 0 and not before.keys() & shards(config).keys()


def test_a_failed_shard_spares_the_rest_and_leaves_no_old_table(config, monkeypatch, snapshot):
    config |= {"antibiogram": [{"name": "species", "regimens": ["AMC"]}]}
    amrjax.run(config)
    run, calls = Simulation.compute, count()
    monkeypatch.setattr(Simulation, "compute", lambda *given: run(*given) if next(calls) != 1 else 1 / 0)
    with pytest.raises(IncompleteRun, match="sites: ZeroDivisionError") as caught:
        amrjax.run(config | {"seed": 1})
    record, files = caught.value.run.record, snapshot(config["output"])
    assert record["status"] == "incomplete" and record["shards"]["computed"] == 4
    assert set(files) == {"run.json", "report.html", "species.csv", "species.parquet"}
    assert b"This report is incomplete" in files["report.html"]
    assert amrjax.run(config | {"seed": 1}).record["shards"]["computed"] == 1


@pytest.mark.parametrize("writes", [3, 14, 15], ids=["a shard", "the record", "the ledger"])
def test_a_full_disk_gives_a_clear_error_and_leaves_earlier_results_whole(
    config, monkeypatch, snapshot, writes
):
    before, calls, fsync = snapshot(amrjax.run(config).folder), count(1), os.fsync

    def full(handle):
        if next(calls) >= writes:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(handle)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match=r"Cannot write .*No space left"):
        patch.setattr(os, "fsync", full)
        amrjax.run(config | {"seed": 1})
    assert snapshot(config["output"]) == before
    assert amrjax.run(config | {"seed": 1}).record["shards"]["computed"] == (4 if writes == 3 else 0)


def test_an_output_that_cannot_be_made_has_its_own_exit_status(tmp_path):
    lines = (
        'input = {example = "isolates"}\noutput = "a.toml/out"\n[[antibiogram]]\nname = "a"\nregimens = "AMC"'
    )
    (path := tmp_path / "a.toml").write_text(lines)
    result = CliRunner().invoke(app, ["run", str(path)])
    assert result.exit_code == 3 and "Cannot write to" in result.stderr


def test_a_second_run_is_refused_while_the_first_holds_the_folder(config):
    (first := Folder(Path(config["output"]))).lock()
    with pytest.raises(InputError, match="Another run is using"):
        amrjax.run(config)
    first.release()
    assert amrjax.run(config).record["status"] == "complete"


@pytest.mark.parametrize("name", ["run.json", "report.html", "a.csv"])
@pytest.mark.parametrize("how", ["own", "edited", "link"])
def test_another_s_file_is_never_replaced(config, tmp_path, snapshot, name, how):
    config, file = counting(config, "a", "AMC"), tmp_path / "out" / name
    if how == "own":
        file.parent.mkdir()
    else:
        amrjax.run(config)
    if how == "link":
        file.symlink_to(shutil.move(file, tmp_path / "kept"))
    else:
        file.write_text("mine")
    before = snapshot(file.parent)
    with pytest.raises(InputError, match=f"Will not replace '{name}'"):
        amrjax.run(config)
    assert snapshot(file.parent) == before and file.is_symlink() == (how == "link")


def test_a_removed_analysis_takes_only_its_own_untouched_files(config, snapshot):
    folder = amrjax.run(config).folder
    for name in ("notes.txt", "sites.csv", ".amrjax/shards/mine.arrow"):
        (folder / name).write_text("mine")
    with pytest.warns(InputWarning, match="sites.csv is from an earlier run"):
        amrjax.run(counting(config, "a", "AMC"))
    assert set(snapshot(folder)) == {
        "notes.txt",
        "sites.csv",
        "a.csv",
        "a.parquet",
        "run.json",
        "report.html",
    }
    assert [file.name for file in shards(config)] == ["mine.arrow"]
