"""The one shape of every analysis: prepare, run, assemble.

An analysis's ``prepare(isolates, options)`` counts, and returns a `Prepared`. `run` computes its `Units`.
`Prepared.assemble` makes the result. A function calls `complete`, and a batch run works in shards.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, TypeVar

from amrjax.options import RunOptions
from amrjax.runtime.devices import Device, choose_device, find_devices

Result = TypeVar("Result", covariant=True)


class Units(Protocol):
    """Independent pieces of work, such as strata to simulate or mixtures to fit.

    They may be sent to other machines, so they hold counts, and nothing of any one isolate.
    """

    def __len__(self) -> int: ...

    @property
    def workload(self) -> float:
        """The size of the work, where 1 is the least that pays for an accelerator."""

    def shard_size(self, accelerator: bool) -> int:
        """Return how many units are worth storing at a time."""

    def take(self, indices: Sequence[int]) -> Self: ...

    def inputs(self) -> tuple[Any, Iterable[Any]]:
        """Return all that the results depend on: what the units share, and what each has of its own."""

    def compute(self, devices: list[Device], progress: bool | None) -> Any:
        """Return a sequence with each unit's result, or with the exception that stopped that one alone."""

    def to_bytes(self, result: Any) -> bytes: ...

    def from_bytes(self, contents: Sequence[bytes]) -> Any:
        """Return what `compute` would, from every unit's stored result."""


class Prepared(Protocol[Result]):
    """An analysis that has counted its isolates."""

    @property
    def n_strata(self) -> int: ...

    @property
    def units(self) -> Units: ...

    def assemble(self, results: Any) -> Result: ...


def devices_for(units: Units, options: RunOptions) -> list[Device]:
    return find_devices(choose_device(options.device, units.workload))


def run(units: Units, options: RunOptions, only: Sequence[int] | None = None) -> Any:
    """Compute ``units`` in this process, or ``only`` some of them, on the device that all would take."""
    return (units if only is None else units.take(only)).compute(
        devices_for(units, options), options.progress
    )


def complete(prepared: Prepared[Result], options: RunOptions) -> Result:
    return prepared.assemble(run(prepared.units, options))
