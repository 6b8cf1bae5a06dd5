"""How every benchmark takes its times and memory."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(ways: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return each way's median time. They take turns, so that a change in load reaches them all."""
    times = [{name: seconds(work) for name, work in ways.items()} for _ in range(rounds)]
    return {name: median(each[name] for each in times) for name in ways}


def in_new_process(call: str) -> dict[str, float]:
    """Return the figures of ``call``, such as ``wisca.large(10)``, with its process's peak memory."""
    code = (
        f"import json, resource; from benchmarks import {call.split('.')[0]}; figures = {call}; "
        "print(json.dumps([figures, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))"
    )
    # A child inherits its parent's peak, so a small interpreter stands between them.
    spawn = "import subprocess, sys; sys.exit(subprocess.call([sys.executable, '-c', sys.argv[1]]))"
    output = subprocess.check_output([sys.executable, "-c", spawn, code], cwd=Path(__file__).parents[1])
    figures, peak = json.loads(output)
    return figures | {"peak_gb": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)}
