"""How strata of any size fill the steps of a compiled program. A step's rows are blocks of pathogens."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from amrjax.coverage.simulate.beta import BLOCK
from amrjax.runtime.chunks import pad


class Run(NamedTuple):
    """Consecutive rows of a step, which belong to as many consecutive strata of a chunk."""

    row: int
    stratum: int
    length: int


class Step(NamedTuple):
    """Which block each row holds."""

    stratum: np.ndarray  # [rows], among all the strata
    block: np.ndarray  # [rows], within the stratum
    runs: list[Run]  # any rows beyond these are padding

    def arguments(
        self,
        keys: np.ndarray,
        starts: np.ndarray,
        isolates: np.ndarray,
        shapes: list[np.ndarray],
        sizes: list[int],
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return the blocks' keys and shapes.

        The blocks take the least of ``sizes`` that holds them all. Pathogens of no incidence fill them up.
        """
        keys = keys[self.stratum]
        keys[:, 1] += self.block.astype(np.uint32)
        first, end = (starts[self.stratum] + BLOCK * self.block)[:, None], starts[self.stratum + 1, None]
        fullest = min(BLOCK, (end - first).max())
        wanted = first + np.arange(min(size for size in sizes if size >= fullest))
        rows = np.minimum(wanted, end - 1)
        incidence = (isolates[rows] * (wanted < end)).astype(np.float32)
        return keys, incidence, [shape.take(rows, axis=0).astype(np.float32, copy=False) for shape in shapes]


def block_sizes(pathogens: np.ndarray, worth: float) -> list[int]:
    """Return `BLOCK`, and the sizes of the strata's last blocks that spare at least ``worth`` pathogens."""
    last = np.bincount(pathogens % BLOCK, minlength=BLOCK)
    return [*(size for size in range(1, BLOCK) if last[size] * (BLOCK - size) >= worth), BLOCK]


def pack(strata: np.ndarray, blocks: np.ndarray, width: int) -> Iterator[Step]:
    """Fill steps of ``width`` rows with the first block of all ``strata``, then the second, and so on.

    Their numbers of ``blocks`` descend, so those that have a given block are consecutive.
    """
    every_block, every_place = np.nonzero(np.arange(blocks[0])[:, None] < blocks)
    for first in range(0, len(every_block), width):
        place, block = every_place[first : first + width], every_block[first : first + width]
        edges = [0, *(np.flatnonzero(place[1:] == 0) + 1).tolist(), len(place)]
        runs = [Run(row, int(place[row]), end - row) for row, end in pairwise(edges)]
        yield Step(pad(strata[place], width), pad(block, width), runs)
