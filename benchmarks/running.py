"""Shares the time among studies and devices, and stops any that overruns. It never starts JAX itself."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import TIMEOUT_MAX, Timer

from benchmarks.studies import STUDIES
from benchmarks.timing import ROOT, Figures
from benchmarks.worker import MARK

_GRACE = 2  # a study is stopped at this multiple of its share, since work cut short shows nothing
Cases = dict[str, Figures]


def plan(studies: list[str], devices: list[str]) -> list[tuple[str, str, float]]:
    """Return each study and device in their order, with a weight."""
    turns = [
        (name, device, study.on_cpu if device == "cpu" else study.on_accelerator)
        for name, study in STUDIES.items()
        for device in devices
        if name in studies and (device == "cpu" or study.on_accelerator)
    ]
    return sorted(turns, key=lambda turn: turn[1] != "cpu" and STUDIES[turn[0]].accelerator_last)


def supervise(command: list[str], environment: dict[str, str], limit: float) -> Iterator[Cases]:
    """Run a worker for ``limit`` seconds at most, and yield all its cases whenever there is news."""
    found: dict[str, Figures | None] = {}
    start = time.monotonic()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=ROOT, env=environment, process_group=0
    ) as process:

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = Timer(min(limit, TIMEOUT_MAX), stop)
        timer.start()
        try:
            for line in process.stdout:
                if line.startswith(MARK) and line.endswith("\n"):
                    found |= json.loads(line.removeprefix(MARK))
                    yield {name: figures or {"missing": "not reached"} for name, figures in found.items()}
            process.wait()
        finally:
            timer.cancel()
            stop()
    late = time.monotonic() - start >= limit
    why = "stopped: out of time" if late else f"failed: exit status {process.returncode}"
    if waiting := [name for name, figures in found.items() if not figures] if found else ["all"]:
        yield found | {name: {"missing": "not reached"} for name in waiting} | {waiting[0]: {"missing": why}}


def run(
    studies: list[str], devices: list[str], quick: bool, deadline: float
) -> Iterator[tuple[str, str, Cases]]:
    """Yield a study, a device and its cases so far. Time that one study leaves goes to those that follow."""
    turns = plan(studies, devices)
    # The scratch folder is ours, so that a worker that is stopped leaves no files.
    with TemporaryDirectory() as scratch:
        defaults = {
            "JAX_COMPILATION_CACHE_DIR": str(Path(scratch, "jax")),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        for place, (study, device, weight) in enumerate(turns):
            left = deadline - time.time()
            share = left * weight / sum(turn[2] for turn in turns[place:])
            if left <= 0:
                yield study, device, {"all": {"missing": "skipped: no time was left"}}
                continue
            own = {"TMPDIR": scratch} | ({"JAX_PLATFORMS": "cpu"} if device == "cpu" else {})
            arguments = [study, "quick" if quick else "full", device, str(time.time() + share)]
            command = [sys.executable, "-m", "benchmarks.worker", *arguments]
            for cases in supervise(command, defaults | os.environ | own, min(left, _GRACE * share)):
                yield study, device, cases
