"""Fixed shapes for compiled code, and running pieces of work on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from tqdm import tqdm

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pad(array: np.ndarray, size: int) -> np.ndarray:
    """Repeat the last row of ``array`` until it has ``size`` rows."""
    return array[np.minimum(np.arange(size), len(array) - 1)]


def progress_bar(total: int, title: str, progress: bool | None, *, at_once: bool = False) -> tqdm:
    """Return a bar that appears after a second: always if ``progress``, and on a terminal if it is None."""
    return tqdm(
        desc=title,
        total=total,
        delay=0 if at_once else 1,
        mininterval=0.5,
        leave=False,
        disable=None if progress is None else not progress,
        bar_format="{l_bar}{bar:30}| {elapsed}, {remaining} left",
    )


def run_ahead(work: Callable[[Piece], Result], pieces: Iterable[Piece], threads: int) -> Iterator[Result]:
    """Map ``work`` over ``pieces`` lazily and in order, holding about one result for each thread."""
    if threads == 1:
        yield from map(work, pieces)
        return
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Result]] = deque()
        for piece in pieces:
            started.append(pool.submit(work, piece))
            if len(started) > threads:
                yield started.popleft().result()
        yield from (future.result() for future in started)


def run_all(
    work: Callable[[Piece], Result],
    pieces: Sequence[Piece],
    *,
    title: str = "",
    progress: bool | None = False,
    threads: int | None = None,
) -> list[Result]:
    """Map ``work`` over ``pieces``, by default on a thread per core, since NumPy and XLA release the GIL."""
    if len(pieces) <= 1 or threads == 1:
        return list(map(work, pieces))
    pool, results = ThreadPoolExecutor(threads or cores()), []
    try:
        with progress_bar(len(pieces), title, progress) as bar:
            for result in pool.map(work, pieces):
                results.append(result)
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)
    return results
