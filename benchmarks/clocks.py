"""A call's time, split from outside the product into compilation, device and host."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any
from unittest.mock import patch

import jax.monitoring

from amrjax.coverage.simulate.simulation import Simulation
from amrjax.mixture.inference.target import Runner
from amrjax.runtime.batching import Batcher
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
            # A batched fit mostly waits there for other fits' host work, so its batch is timed instead.
            if getattr(self, "batcher", None) is None:
                running.append((start, time.perf_counter()))
            return result

        return patch.object(owner, name, watched)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        with watch(Simulation, "compute"), watch(Runner, "map"), watch(Batcher, "_run"):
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


def warm(work: Callable[[], Any], quick: bool, device: str) -> tuple[Any, Figures]:
    """As `once`, but short work is repeated, for the median of its warm calls."""
    result, first = once(work, device)
    repeats = 0 if quick else min(MOST_REPEATS, int(REPEAT_SECONDS / first["seconds"]))
    usual = middle([once(work, device)[1] for _ in range(repeats)] or [first])
    return result, usual | {"compile_seconds": first["compile_seconds"], "repeats": repeats}
