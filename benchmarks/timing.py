"""How every benchmark takes its times and memory. Nothing here imports JAX."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).parents[1]
Figures = dict[str, Any]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(ways: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return each way's median time. They take turns, so that a change in load reaches them all."""
    times = [{name: seconds(work) for name, work in ways.items()} for _ in range(rounds)]
    return {name: median(each[name] for each in times) for name in ways}


def middle(runs: list[Figures]) -> Figures:
    """Return the run that took the median time."""
    return sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]


def peak_gb() -> float:
    """Return the most memory that this process has held."""
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def in_new_process(call: str) -> Figures:
    """Return the figures of ``call``, such as ``batch.timed(...)``, with its process's peak memory."""
    code = (
        f"import json; from benchmarks import timing, {call.split('.')[0]}; "
        f"print(json.dumps({call} | dict(peak_gb=timing.peak_gb())))"
    )
    # A child inherits its parent's peak, so a small interpreter stands between them.
    spawn = "import subprocess, sys; sys.exit(subprocess.call([sys.executable, '-c', sys.argv[1]]))"
    return json.loads(subprocess.check_output([sys.executable, "-c", spawn, code], cwd=ROOT).splitlines()[-1])
