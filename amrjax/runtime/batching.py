"""Many tasks, each written for itself, whose calls of compiled programs run together under `vmap`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Lock
from typing import Any, NamedTuple

import jax
import numpy as np


class _Call(NamedTuple):
    program: Callable[..., Any]
    arguments: tuple
    cost: float
    result: Future


class Batcher:
    """Holds calls back until every running task waits for one, and then runs them ``width`` at a time."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._lock = Lock()
        self._busy = 0
        self._waiting: list[list[_Call]] = []

    @contextmanager
    def task(self) -> Iterator[None]:
        """Mark this thread as one whose calls are worth waiting for."""
        with self._lock:
            self._busy += 1
        try:
            yield
        finally:
            self._submit([])

    def map(self, program: Callable[..., Any], calls: Sequence[tuple], cost: float) -> list[Any]:
        """Return the results of ``calls``, which ``program`` takes stacked. ``cost`` ranks their length."""
        submitted = [_Call(program, arguments, cost, Future()) for arguments in calls]
        self._submit(submitted)
        return [call.result.result() for call in submitted]

    def _submit(self, submitted: list[_Call]) -> None:
        with self._lock:
            self._busy -= 1
            if submitted:
                self._waiting.append(submitted)
            if self._busy or not self._waiting:
                return
            # Calls that cost next to nothing go first, so that the long ones gather into full batches.
            quick = any(calls[0].cost == 0 for calls in self._waiting)
            due = [calls for calls in self._waiting if calls[0].cost == 0 or not quick]
            self._waiting = [calls for calls in self._waiting if calls[0].cost > 0 and quick]
            self._busy += len(due)
        alike = defaultdict(list)
        for call in (call for calls in due for call in calls):
            alike[call.program, *map(np.shape, jax.tree.leaves(call.arguments))].append(call)
        for calls in alike.values():
            # A batch lasts as long as its slowest member, so slow calls are batched together.
            calls.sort(key=lambda call: call.cost)
            for first in range(0, len(calls), self.width):
                self._run(calls[first : first + self.width])

    def _run(self, calls: list[_Call]) -> None:
        arguments = [call.arguments for call in calls] + [calls[0].arguments] * (self.width - len(calls))
        try:
            results = calls[0].program(*jax.tree.map(lambda *xs: np.stack(xs), *arguments))
        except Exception as error:  # raised again in each task that waits for this batch
            for call in calls:
                call.result.set_exception(error)
            return
        leaves, structure = jax.tree.flatten(jax.device_get(results))
        for i, call in enumerate(calls):
            call.result.set_result(jax.tree.unflatten(structure, [leaf[i] for leaf in leaves]))
