"""The fast route from a Dirichlet and Betas to coverage, with a few compiled programs and flat memory.

A stratum's pathogens are cut into blocks, and a step draws a fixed number of blocks, from any strata. Each
stratum's blocks are added in order, so on one kind of device its draws do not depend on the other strata.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, log2
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from amrjax.coverage.counts.pathogens import pathogens_of
from amrjax.coverage.simulate.beta import BLOCK
from amrjax.coverage.simulate.kernels import Model, Sums, compiled_step
from amrjax.coverage.simulate.simulation import SET_UP, Summary
from amrjax.runtime.chunks import cores, pad, run_ahead, run_all
from amrjax.runtime.devices import Device, running_on
from amrjax.runtime.programs import jit

Values = TypeVar("Values", np.ndarray, Array)
_HOST = "cpu"  # the platform whose sums NumPy keeps
# Variates in a step. On a CPU, fewer add dispatch, and more make a single stratum wait.
_HOST_STEPS, _ACCELERATOR_STEPS = (2**20, 2**22), (2**21, 2**24, 2**27)
_STEPS_A_CORE = 64  # that a CPU's wider step must fill, to repay compiling it
_SPANS_AT_ONCE = 8
_MOST_AT_ONCE = 2**28  # variates of one chunk, on all threads together
_WORTH_A_PROGRAM = 2**26  # variates of padding, which on a CPU take as long as loading a few programs


class Span(NamedTuple):
    """Consecutive rows of a step, which belong to as many consecutive strata of a chunk."""

    row: int
    stratum: int
    length: int


class HostSums:
    """For a CPU, whose memory is the host's, and where NumPy sorts far faster than XLA selects."""

    def __init__(self, strata: int, regimens: int, draws: int) -> None:
        self._sums = [np.zeros((strata, n, draws), np.float32) for n in (regimens, 1)]

    def add(self, step: Sums, spans: list[Span]) -> None:
        for sums, rows in zip(self._sums, map(np.asarray, step), strict=True):
            for row, stratum, length in spans:
                sums[stratum : stratum + length] += rows[row : row + length]

    def draws(self) -> np.ndarray:
        return _ratio(*self._sums)


class DeviceSums:
    """For an accelerator. Nothing here waits for it, or crosses to the host."""

    def __init__(self, strata: int, regimens: int, draws: int) -> None:
        self._sums = jnp.zeros((strata, regimens, draws)), jnp.zeros((strata, 1, draws))

    def add(self, step: Sums, spans: list[Span]) -> None:
        # Every launch rewrites all the sums, so it takes several spans. Empty ones keep its shape fixed.
        padded = np.zeros((ceil(len(spans) / _SPANS_AT_ONCE) * _SPANS_AT_ONCE, 3), np.int32)
        padded[: len(spans)] = spans
        for some in padded.reshape(-1, _SPANS_AT_ONCE, 3):
            self._sums = _add(self._sums, step, some)

    def draws(self) -> Array:
        return _divide(*self._sums)


def _with_span(sums: Sums, step: Sums, span: Array) -> Sums:
    """Gather each stratum's row, since a scatter-add is slow on a GPU and its order is not fixed."""
    row, stratum, length = span
    offset = jnp.arange(len(sums[0])) - stratum
    within = ((offset >= 0) & (offset < length))[:, None, None]
    weighted, total = (
        jnp.where(within, old + jnp.take(new, row + offset, axis=0, mode="clip"), old)
        for old, new in zip(sums, step, strict=True)
    )
    return weighted, total


def _with_spans(sums: Sums, step: Sums, spans: Array) -> Sums:
    for span in spans:
        sums = _with_span(sums, step, span)
    return sums


def _ratio(weighted: Values, total: Values) -> Values:
    """Divide as XLA does, so that the host rounds alike. NumPy's array is overwritten."""
    weighted *= 1 / total
    return weighted


_add = jit(_with_spans, donate_argnums=0)
_divide = jit(_ratio, donate_argnums=0)


class Packing(NamedTuple):
    """Which block each row holds."""

    stratum: np.ndarray  # [rows], among all the strata
    block: np.ndarray  # [rows], within the stratum
    spans: list[Span]  # any rows beyond these are padding


def pack(strata: np.ndarray, blocks: np.ndarray, width: int) -> Iterator[Packing]:
    """Fill steps of ``width`` rows with the first block of all ``strata``, then the second, and so on.

    Their numbers of ``blocks`` descend, so those that have a given block are consecutive.
    """
    every_block, every_index = np.nonzero(np.arange(blocks[0])[:, None] < blocks)
    for first in range(0, len(every_block), width):
        index, block = every_index[first : first + width], every_block[first : first + width]
        edges = [0, *(np.flatnonzero(index[1:] == 0) + 1).tolist(), len(index)]
        spans = [Span(row, int(index[row]), end - row) for row, end in pairwise(edges)]
        yield Packing(pad(strata[index], width), pad(block, width), spans)


@dataclass(frozen=True)
class Blocks:
    """The `Sampler` that runs ``model(concentration, *shapes)``."""

    model: Model
    starts: np.ndarray  # [strata + 1], each stratum's first pathogen
    concentration: np.ndarray  # [pathogens]
    shapes: list[np.ndarray]  # each [pathogens, regimens]
    complement: np.ndarray  # [strata, regimens]: where the shapes are those of 1 - coverage
    streams: np.ndarray | None = None  # [regimens]: see `wisca_model`

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def n_regimens(self) -> int:
        return self.complement.shape[1]

    def take(self, strata: np.ndarray) -> "Blocks":
        rows, starts = pathogens_of(self.starts, strata)
        shapes = [shape[rows] for shape in self.shapes]
        return Blocks(
            self.model, starts, self.concentration[rows], shapes, self.complement[strata], self.streams
        )

    def inputs(self) -> tuple[Any, Iterable[Any]]:
        table = np.column_stack([self.concentration, *self.shapes])
        return (self.model, self.streams), zip(
            np.split(table, self.starts[1:-1]), self.complement, strict=True
        )

    def simulate(
        self, keys: np.ndarray, draws: int, summary: Summary, devices: list[Device], progress: bool | None
    ) -> np.ndarray:
        on_host, program = devices[0].platform == _HOST, compiled_step(devices[0].platform)
        blocks = -(-self.sizes // BLOCK)
        total_blocks, block_variates = blocks.sum(), BLOCK * (self.n_regimens + 1) * max(draws, SET_UP)
        widths = [max(1, size // block_variates) for size in (_HOST_STEPS if on_host else _ACCELERATOR_STEPS)]
        fewest_steps = _STEPS_A_CORE * cores() if on_host else len(devices)
        width = max([widths[0], *(wide for wide in widths if wide * fewest_steps <= total_blocks)])
        block_sizes = self._block_sizes(block_variates) if on_host else [BLOCK]
        # Strata are summed in chunks, largest first. A device's sums are padded, so that few shapes compile.
        length = min(width, ceil(len(keys) / len(devices)))
        chunks = np.split(np.argsort(-self.sizes, kind="stable"), range(length, len(keys), length))
        padded_length = min(width, 4 ** ceil(log2(length) / 2))
        most_threads = min(cores(), ceil(_MOST_AT_ONCE / (width * block_variates))) if on_host else 1

        def simulate_chunk(number: int) -> np.ndarray:
            strata, device = chunks[number], devices[number % len(devices)]

            def draw(step: Packing) -> tuple[Sums, list[Span]]:
                with running_on(device, float64=False):
                    drawn = program(
                        self.model, draws, *self._arguments(step, keys, block_sizes), self.streams
                    )
                return jax.block_until_ready(drawn) if on_host else drawn, step.spans

            # A chunk that is much of the work takes as much of the cores.
            work, shape = blocks[strata].sum(), (self.n_regimens, draws)
            threads = ceil(most_threads * work / total_blocks) if work > width else 1
            with running_on(device, float64=False):
                sums = HostSums(len(strata), *shape) if on_host else DeviceSums(padded_length, *shape)
                for drawn in run_ahead(draw, pack(strata, blocks[strata], width), threads):
                    sums.add(*drawn)
                return summary(sums.draws(), self.complement[strata])

        # The spare threads prepare a step while the others wait for theirs.
        threads = cores() + 1 if on_host else 2 * len(devices)
        parts = run_all(
            simulate_chunk, range(len(chunks)), title="Simulating", progress=progress, threads=threads
        )
        figures = np.empty((len(keys), *parts[0].shape[1:]))
        for strata, part in zip(chunks, parts, strict=True):
            figures[strata] = part
        return figures

    def _block_sizes(self, block_variates: int) -> list[int]:
        """Return `BLOCK`, and the sizes of the strata's last blocks that are worth a program of their own."""
        padding = np.bincount(self.sizes % BLOCK, minlength=BLOCK) * (BLOCK - np.arange(BLOCK)) / BLOCK
        return [
            *(size for size in range(1, BLOCK) if padding[size] * block_variates >= _WORTH_A_PROGRAM),
            BLOCK,
        ]

    def _arguments(
        self, step: Packing, keys: np.ndarray, block_sizes: list[int]
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return a step's keys and shapes, in the smallest blocks that hold them. Padding weighs 0."""
        keys = keys[step.stratum]
        keys[:, 1] += step.block.astype(np.uint32)
        first, end = (
            (self.starts[step.stratum] + BLOCK * step.block)[:, None],
            self.starts[step.stratum + 1, None],
        )
        fullest = min(BLOCK, (end - first).max())
        wanted = first + np.arange(min(size for size in block_sizes if size >= fullest))
        rows = np.minimum(wanted, end - 1)
        concentration = np.where(wanted < end, self.concentration[rows], 0).astype(np.float32)
        return (
            keys,
            concentration,
            [shape.take(rows, axis=0).astype(np.float32, copy=False) for shape in self.shapes],
        )
