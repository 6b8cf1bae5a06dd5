import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from pandas.testing import assert_frame_equal

import amrjax
from amrjax import InputError
from amrjax.batch.executors import run_shard
from amrjax.batch.shards import Shard
from amrjax.runtime.storage import code_version

# The first worker to start a third shard dies in the middle of it.
DYING = """
import itertools, os
from amrjax.coverage.simulate.simulation import Simulation

def dask_setup(worker):
    run, calls = Simulation.compute, itertools.count()
    def dying(*arguments):
        if next(calls) == 2 and not os.path.exists("../died"):
            os.mkdir("../died")
            os.kill(os.getpid(), 9)
        return run(*arguments)
    Simulation.compute = dying
"""

# A screen's fits, which only note where they were sent.
DEALT = """
from amrjax.mixture import units
units.sample = lambda sets, keys, options, where, *_: os.write(1, b"%d" % where.device.id) / 0
amrjax.screen_mdr(amrjax.example_mics().assign(site=[1, 2, 3, 4] * 250), by="site")
"""


@pytest.fixture
def expected(config, isolates):
    config["wisca"][0]["shard_size"] = 1
    return amrjax.wisca(isolates, ["AMC", "AMC + GEN"], by="site").table


def test_two_devices_share_the_shards_and_give_the_same_table(config, expected, elsewhere):
    result = elsewhere(config, DEALT, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu")
    assert result.returncode == 0, result.stderr
    assert sorted(result.stdout) == ["0", "0", "1", "1"]
    run = amrjax.open_run(config["output"])
    assert sorted(run.record["devices"]) == ["cpu:0 (cpu)", "cpu:1 (cpu)"]
    assert_frame_equal(run.tables["sites"], expected, rtol=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_cluster_that_loses_a_worker_gives_the_same_table(config, expected, environment, tmp_path):
    distributed = pytest.importorskip("distributed")
    (home := tmp_path / "workers").mkdir()
    (home / "dying.py").write_text(DYING)
    quiet = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    impatient = {"distributed.comm.timeouts.connect": "3s"}  # with the worker that has died
    with (
        pytest.importorskip("dask").config.set(impatient),
        distributed.LocalCluster(n_workers=0, **quiet) as cluster,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads", "1", "--local-directory", ".", "--preload", "dying.py"]
        workers = [subprocess.Popen(command, cwd=home, env=environment) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            run = amrjax.run(config, scheduler=cluster.scheduler_address)
            assert {worker.poll() for worker in workers} == {None, -9}
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert run.record["executor"] == "dask" and run.record["shards"]["computed"] == 10
    assert_frame_equal(run.tables["sites"], expected, rtol=1e-6)


def test_a_worker_refuses_a_shard_of_other_code_or_for_a_device_that_it_lacks():
    units = SimpleNamespace(compute=lambda devices, _: [devices[0].platform], to_bytes=str.encode)
    shard = Shard("a", ["key"], units, "cpu", code_version())
    assert run_shard(shard).results == {"key": b"cpu"}
    newer = replace(shard, version=code_version() | {"numpyro": "99"})
    assert "another version of numpyro" in run_shard(newer).error
    assert "no device 'cpu:99'" in run_shard(replace(shard, device="cpu:99")).error


def test_without_dask_a_scheduler_names_the_extra(config, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"amrjax\[dask\]"):
        amrjax.run(config, scheduler="tcp://127.0.0.1:1")
