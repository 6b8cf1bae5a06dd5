"""Which fits share a device and a shape, and how many of their chains run at once."""

from collections import defaultdict
from math import ceil
from typing import NamedTuple

import numpy as np

from amrjax.runtime.chunks import cores
from amrjax.runtime.devices import Device

LEAST_FOR_ACCELERATOR = 512  # pair fits. An estimate from the compiled counts: see docs/performance.md.
NARROWER = 8  # from one width of a batch to the next. Each is compiled apart, so there are few.
_PAIR_BATCH, _JOINT_BATCH = 1024, 16  # fits, on an accelerator
_USUAL_DRAWS = 4096  # that a fit's chains keep room for
_COHORT = 4  # batches that share a device's memory, so that quick fits can make way for others
_CPU_SHARD = 64  # pair fits: some seconds of work, and enough for as many cores
_ALIKE = 64  # cells: smaller fits are padded to the largest beside them, which costs less than compiling
_REPORTED = 128  # fits that are summarised together


class Placement(NamedTuple):
    """Where and how a cohort runs."""

    device: Device
    fits: int  # that its data are padded to
    batch: int  # fits that are started together
    lanes: int  # chains that advance together
    threads: int  # calls of so many lanes that run at once
    rounds: int  # of a call, at most, after which the host chooses again

    @property
    def reported(self) -> int:
        return min(self.batch, _REPORTED)


def usual_batch(joint: bool, accelerator: bool, draws: int = _USUAL_DRAWS) -> int:
    """Return how many fits run together. A CPU gains nothing by it, and gives each core a fit of its own.

    Fits that keep room for more ``draws`` run in smaller batches, in the same memory.
    """
    if not accelerator:
        return 1
    return max(1, (_JOINT_BATCH if joint else _PAIR_BATCH) // ceil(draws / _USUAL_DRAWS))


def shard_size(joint: bool, batch: int) -> int:
    if batch > 1:
        return _COHORT * batch
    return 1 if joint else _CPU_SHARD


def divide(
    sizes: list[int], joint: bool, chains: int, batch: int, devices: list[Device]
) -> list[tuple[list[int], Placement]]:
    """Return cohorts of the fits, which have these padded ``sizes``, by their indices."""
    alike = defaultdict(list)
    for index, size in enumerate(sizes):
        alike[max(size, _ALIKE) if batch > 1 else index].append(index)
    cohorts = []
    for indices in alike.values():
        count = max(ceil(len(indices) / (_COHORT * batch)), min(len(devices), len(indices) // batch))
        cohorts += [part.tolist() for part in np.array_split(indices, count)]

    def place(fits: int, device: Device) -> Placement:
        if batch == 1 and joint and device.platform == "cpu":
            # Under vmap, a chain would wait for the loops within every other's gradient.
            return Placement(device, fits=1, batch=1, lanes=1, threads=ceil(cores() / len(cohorts)), rounds=1)
        if batch == 1:
            return Placement(device, fits=1, batch=1, lanes=chains, threads=1, rounds=1 if joint else 256)
        width = batch
        while width > NARROWER and ceil(width / NARROWER) * _COHORT >= fits:
            width = ceil(width / NARROWER)
        return Placement(device, _COHORT * width, width, width * chains, threads=1, rounds=1 if joint else 4)

    return [(cohort, place(len(cohort), devices[i % len(devices)])) for i, cohort in enumerate(cohorts)]
