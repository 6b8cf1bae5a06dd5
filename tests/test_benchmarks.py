import json
import os
import sys
import time
from math import inf

import pytest

import amrjax
from benchmarks import clocks, running, store, worker
from benchmarks.__main__ import main
from benchmarks.ladders import Case, climb
from benchmarks.launches import count_launches
from benchmarks.page import IMAGE, render, write_page
from benchmarks.studies import SUITE
from benchmarks.timing import ROOT

LAPTOP = {"cpu": "Made-up", "vectors": [], "cores": 4, "device": "cpu", "date": "", "versions": {"jax": "0"}}
SERVER = LAPTOP | {"device": "Made-up card"}


def measured(study, count=None, device="cpu"):
    cases = {}
    for message in worker.messages(worker.cases_of(study, True, device)[:count], inf):
        cases |= json.loads(worker.encoded(message))
    assert not [figures for figures in cases.values() if "missing" in figures]
    return cases


@pytest.mark.parametrize(
    "study, count, column",
    [
        ("wisca", None, "device time against stock"),
        ("comparison", None, "95% intervals that hold the truth"),
        ("startup", 1, "warm, of the import's time"),
        pytest.param("pair", None, "sds from the truth", id="mixture-pair"),
        pytest.param("screen", None, "reach ESS 400", id="mixture-screen"),
        pytest.param("joint", None, "of a pair's time", id="mixture-joint"),
    ],
)
def test_a_study_runs_and_reaches_the_page(study, count, column, tmp_path):
    store.Recorder(tmp_path, LAPTOP, "").save(study, "cpu", measured(study, count))
    assert f"| {column} |" in render(tmp_path)


@pytest.mark.parametrize(
    "study, key",
    [
        ("calibration", "long_tail"),
        ("workarounds", "wisca"),
        pytest.param("stan", "against_stan", id="mixture-stan"),
        pytest.param("batching", "seconds", id="mixture-batching"),
        pytest.param("panels", None, id="mixture-panels"),
    ],
)
def test_a_longer_study_runs_and_is_stored_by_machine(study, key, tmp_path):
    cases = measured(study)
    for machine in (LAPTOP, SERVER, LAPTOP):
        store.Recorder(tmp_path, machine, "").save(study, "cpu", cases)
    runs = store.whole_runs(tmp_path, study)
    assert sorted(run["machine"]["device"] for run in runs) == ["Made-up card", "cpu"]
    assert runs[0]["figures"][key] if key else runs[0]["figures"]


def test_the_command_runs_on_two_devices_and_writes_the_page(tmp_path, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # so that the command's setting is undone
    assert main(["wisca-shapes", "--quick", "--device=cpu", "--device=cpu:0", f"--output={tmp_path}"]) == 0
    (run,) = store.speed_runs(tmp_path, "wisca-shapes")
    (first,), (second,) = (cases.values() for cases in run["devices"].values())
    assert first["sample"] == second["sample"] and first["from_numpy"] < 0.01
    assert run["machine"]["cores"] >= 1 and str(tmp_path) not in json.dumps(run)
    assert "| CPU:0: against NumPy |" in (tmp_path / "performance.md").read_text()


def test_an_accelerator_takes_single_fits_last_and_no_host_work():
    turns = [turn[:2] for turn in running.plan(list(SUITE), ["cpu", "gpu:0"])]
    assert turns[-2:] == [("pair", "gpu:0"), ("joint", "gpu:0")] and ("reading", "gpu:0") not in turns
    assert [name for name, device in turns if device == "cpu"] == list(SUITE)


def test_nothing_starts_once_the_time_is_up():
    ((_, _, cases),) = running.run(["wisca"], ["cpu"], True, time.time() - 1)
    assert cases == {"all": {"missing": "skipped: no time was left"}}


def test_a_ladder_skips_what_would_not_fit_or_follows_a_failure():
    def exhaust():
        raise RuntimeError("RESOURCE_EXHAUSTED in /some/path")

    cases = [Case(f"slow {n}", lambda n=n: {"seconds": n}, n, "slow") for n in (1, 10, 10_000)]
    cases += [Case(f"big {n}", exhaust, n, "big") for n in (1, 10)] + [Case("last", lambda: {"seconds": 1})]
    found = {name: figures.get("missing", "") for name, figures in climb(cases, time.time() + 1000)}
    assert found.pop("slow 10000").startswith("skipped: about 13,000 s")
    assert list(found.values()) == ["", "", "failed: out of memory", "skipped: a smaller size failed", ""]


@pytest.mark.parametrize(
    "ending, limit, why",
    [("time.sleep(600)", 2, "stopped: out of time"), ("os._exit(3)", inf, "failed: exit status 3")],
)
def test_a_worker_that_overruns_or_dies_keeps_its_earlier_results(ending, limit, why):
    messages = [dict.fromkeys("abc"), {"a": {"seconds": 1}}]
    lines = "\n".join(["noise", *(worker.MARK + json.dumps(each) for each in messages)])
    command = [sys.executable, "-uc", f"import os, time; print({lines!r}); {ending}"]
    *_, cases = running.supervise(command, dict(os.environ), limit)
    assert cases == {"a": {"seconds": 1}, "b": {"missing": why}, "c": {"missing": "not reached"}}


def test_overlapping_spans_count_once():
    assert clocks.covered([(5, 6), (0, 3), (1, 2), (2, 4)]) == 5


def test_only_simulation_counts_as_device_time():
    isolates = amrjax.example_isolates()
    assert clocks.once(lambda: amrjax.read(isolates), "cpu")[1]["device_seconds"] == 0
    assert clocks.warm(lambda: amrjax.wisca(isolates, ["AMC"]), False, "cpu")[1]["device_seconds"] > 0


def test_the_committed_page_is_what_the_stored_results_generate():
    page = (ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    assert page == render(store.RESULTS), "run python -m benchmarks page"
    assert (IMAGE in page) == (ROOT / "docs" / IMAGE).exists()


def made_up(seconds, sample=0.5):
    return {
        f"{n:,}": {
            "strata": n,
            "seconds": each,
            "device_seconds": each,
            "host_seconds": 0,
            "sample": [sample],
        }
        for n, each in zip((1, 10, 100, 1000), seconds, strict=False)
    }


def test_the_page_says_from_what_size_a_gpu_pays_on_its_own_machine(tmp_path):
    store.Recorder(tmp_path, LAPTOP, "").save("wisca", "cpu", made_up([900, 900, 900, 900]))
    assert "**Nothing has been measured on a GPU or TPU.**" in render(tmp_path)
    server = store.Recorder(tmp_path, SERVER, "")
    server.save("wisca", "cpu", made_up([3, 1, 4, 40]) | {"10,000": {"missing": "skipped: too slow"}})
    server.save("wisca", "gpu:0", made_up([2, 2, 2, 5], 0.501))
    page = write_page(tmp_path, tmp_path).read_text(encoding="utf-8")
    assert "**The GPU pays from 100 strata**. It is 8x as fast as the CPU at 1,000 strata" in page
    assert "from the CPU's by 0.00100 at most" in page and "| 10,000 | skipped: too slow |" in page
    assert "| GPU: time (device + host) |" in page and "| 1,000 | 900 s" in page
    assert "measured on a TPU" in page and "measured on a GPU" not in page
    assert (tmp_path / IMAGE).read_bytes().startswith(b"\x89PNG")
    server.save("wisca", "gpu:0", made_up([2, 2, 2, 50]))
    assert "The GPU does not pay at 1,000 strata" in render(tmp_path)


def test_launches_and_waits_are_counted_through_loops_and_branches():
    text = """
%kernel (p: f32[]) -> f32[] {
  ROOT %inside = f32[] copy(%p)
}
%test (p: f32[]) -> pred[] {
  ROOT %less = pred[] fusion(%p), kind=kLoop, calls=%kernel
}
%step (p: f32[]) -> f32[] {
  %a = f32[] fusion(%p), kind=kLoop, calls=%kernel, metadata={op_name="jit(f)/ while("}
  ROOT %b = f32[] custom-call(%a), custom_call_target="gemm"
}
%round (p: f32[]) -> f32[] {
  %steps = f32[] while(%p), condition=%test, body=%step, backend_config={"known_trip_count":{"n":"32"}}
  ROOT %either = f32[] conditional(%p, %steps, %steps), branch_computations={%test, %test}
}
ENTRY %main (p: f32[]) -> f32[] {
  %c = f32[] copy(%p)
  ROOT %rounds = f32[] while(%c), condition=%test, body=%round
}
"""
    whole = count_launches(text)
    assert [(body.turns, body.launches, body.waits) for body in whole.walk()] == [
        (1, 1, 0),
        (None, 3, 2),
        (32, 2, 0),
    ]
    assert (whole.total("launches"), whole.total("waits")) == (68, 2)
