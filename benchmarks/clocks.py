"""A call's time, split from outside the product into compilation, device and host."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from threading import Thread, current_thread
from typing import Any
from unittest.mock import patch

import jax.monitoring

from amrjax.coverage.simulate.simulation import Simulation
from amrjax.mixture.inference.cohort import Cohort
from amrjax.mixture.units import Fits
from amrjax.runtime.devices import find_device
from benchmarks.timing import Figures, middle, peak_gb

Spans = list[tuple[float, float]]
REPEAT_SECONDS, MOST_REPEATS = 3, 5


def covered(spans: Spans) -> float:
    """Return the time within at least one of ``spans``, which threads and nesting make overlap."""
    total, reached = 0.0, -inf
    for start, end in sorted(spans):
        total, reached = total + max(0, end - max(start, reached)), max(end, reached)
    return total


@contextmanager
def _watching(compiling: Spans, running: Spans) -> Iterator[None]:
    def listen(event: str, duration: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            now = time.perf_counter()
            compiling.append((now - duration, now))

    def watch(owner: type, name: str) -> Any:
        method = getattr(owner, name)

        def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
            start, result = time.perf_counter(), method(self, *args, **kwargs)
            running.append((start, time.perf_counter()))
            return result

        return patch.object(owner, name, watched)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        with watch(Simulation, "compute"), watch(Cohort, "_call"):
            yield
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def once(work: Callable[[], Any], device: str) -> tuple[Any, Figures]:
    """Return the result of ``work``, and its memory and times. ``seconds`` leaves compilation out."""
    compiling: Spans = []
    running: Spans = []
    with _watching(compiling, running):
        start, result = time.perf_counter(), work()
        whole = time.perf_counter() - start
    apart, busy = covered(compiling), covered(compiling + running)
    figures = {
        "seconds": whole - apart,
        "device_seconds": busy - apart,
        "host_seconds": whole - busy,
        "compile_seconds": apart,
        "peak_gb": peak_gb(),
    }
    if peak := (find_device(device).memory_stats() or {}).get("peak_bytes_in_use"):
        figures["device_peak_gb"] = peak / 1e9
    return result, figures


def warm(work: Callable[[], Any], quick: bool, device: str, *, again: bool = False) -> tuple[Any, Figures]:
    """As `once`, but short work is repeated, for the median of its warm calls.

    With ``again``, so is any work that compiled, since its other threads worked on meanwhile.
    """
    result, first = once(work, device)
    repeats = 0 if quick else min(MOST_REPEATS, int(REPEAT_SECONDS / first["seconds"]))
    if again and not quick and first["compile_seconds"] > 0.1:
        repeats = max(repeats, 1)
    usual = middle([once(work, device)[1] for _ in range(repeats)] or [first])
    return result, usual | {"compile_seconds": first["compile_seconds"], "repeats": repeats}


@contextmanager
def within_screen(figures: Figures) -> Iterator[None]:
    """Add the host's CPU time a fit, and the share of all lanes' steps whose draws were used."""
    turns, needed, in_workers, in_programs = {}, {}, [], []
    reports = Cohort.reports

    def reported(cohort: Cohort) -> Iterator[tuple[int, Any]]:
        identity = vars(cohort).setdefault("identity", object())  # outlasts it, and holds no device memory
        turns[identity] = cohort.turns
        for fit, report in reports(cohort):
            needed[identity, fit] = float(report.summary.turns)
            yield fit, report

    def clocked(method: Callable[..., Any], seconds: list[float], skipped: Thread | None = None) -> Any:
        def run(*arguments: Any) -> Any:
            before, result = time.thread_time(), method(*arguments)
            seconds.append(0 if current_thread() is skipped else time.thread_time() - before)
            return result

        return run

    with (
        patch.multiple(Cohort, reports=reported, _call=clocked(Cohort._call, in_programs)),
        patch.object(Fits, "_sample", clocked(Fits._sample, in_workers, current_thread())),
    ):
        before = time.thread_time()
        yield
        host = time.thread_time() - before + sum(in_workers) - sum(in_programs)
    useful = sum(needed.values()) / sum(turns.values())
    figures |= {"fits": len(needed), "host_seconds_per_fit": host / len(needed), "useful": useful}
