import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import amrjax


@pytest.fixture(scope="session")
def isolates():
    table = amrjax.example_isolates(900)
    return table.assign(site=table["patient"].str[-1].radd("site "))


@pytest.fixture
def config(isolates, tmp_path):
    """Ten strata in five shards. The tests share two regimens, and so one compiled program."""
    isolates.to_parquet(tmp_path / "isolates.parquet")
    analysis = {"name": "sites", "regimens": ["AMC", "AMC + GEN"], "by": "site", "shard_size": 2}
    return {"input": str(tmp_path / "isolates.parquet"), "output": str(tmp_path / "out"), "wisca": [analysis]}


@pytest.fixture
def snapshot():
    """Gives the bytes of a folder's visible files."""
    return lambda folder: {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


@pytest.fixture(scope="session")
def environment():
    """That of other processes, which share what they compile."""
    return os.environ | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


@pytest.fixture
def elsewhere(environment):
    """Runs a config in a new process, after some lines of Python."""

    def run(config, before="", **variables):
        code = f"import json, os, sys, amrjax\n{before}\namrjax.run(json.loads(sys.argv[1]))"
        command = [sys.executable, "-c", code, json.dumps(config)]
        return subprocess.run(command, env=environment | variables, capture_output=True, text=True)

    return run
