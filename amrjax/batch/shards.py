"""Work in units that are keyed by their content, and the shards in which they are computed and kept.

A unit is one stratum's simulation or one fit. Since each has its own key, a shard's boundaries do not
matter to a later run, which computes just the units that no shard holds.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from amrjax.batch.folder import Folder
from amrjax.runtime.devices import choose_device, find_device
from amrjax.runtime.storage import checksum, code_version, digest
from amrjax.runtime.units import Units

_NAME = re.compile(r"[0-9a-f]{64}\.arrow")


class Place(NamedTuple):
    """Where all of some units are computed."""

    device: str | None  # as a worker is told
    platform: str
    kind: str  # such as "NVIDIA H100", or the platform where only the workers can see the device


def place_of(units: Units, device: str | None, local: bool) -> Place:
    """Choose by all the units, finished or not, so that a run that is resumed goes on where it was."""
    device = choose_device(device, units.workload)
    if device and not local:
        platform = device.lower().partition(":")[0]
        return Place(device, platform, platform)
    found = find_device(device)
    return Place(device, found.platform, found.device_kind)


def unit_keys(units: Units, place: Place) -> list[str]:
    """Return the key of each unit, from all that its result depends on. Devices round differently."""
    shared, by_unit = units.inputs()
    prefix = digest(code_version(), place.kind, shared)
    return [digest(prefix, unit) for unit in by_unit]


@dataclass(frozen=True)
class Shard:
    """What one device is asked to compute."""

    analysis: str
    keys: list[str]
    units: Units
    device: str | None
    version: dict[str, str]


def cut(analysis: str, units: Units, due: dict[int, str], size: int | None, place: Place) -> list[Shard]:
    """Return shards of the units that are ``due``, which are given by index, with their keys."""
    size, indices = size or units.shard_size(place.platform != "cpu"), list(due)
    parts = (indices[first : first + size] for first in range(0, len(due), size))
    return [
        Shard(analysis, [due[i] for i in part], units.take(part), place.device, code_version())
        for part in parts
    ]


class Store:
    """The finished shards: Arrow files of keys and results, each named by the SHA-256 of its bytes."""

    def __init__(self, folder: Folder, wanted: Collection[str]) -> None:
        self._folder = folder
        self.results: dict[str, bytes] = {}
        self.reused, self.damaged = 0, 0
        self._stale: set[Path] = set()
        for file in sorted(folder.shards.glob("*.arrow")):
            if not _NAME.fullmatch(file.name) or file.is_symlink() or not file.is_file():
                continue
            content, before = file.read_bytes(), len(self.results)
            if checksum(content) == file.stem:
                units = pa.ipc.open_file(content).read_all().to_pydict()
                pairs = zip(units["key"], units["result"], strict=True)
                self.results |= {key: result for key, result in pairs if key in wanted}
            else:
                self.damaged += 1
            if len(self.results) > before:
                self.reused += 1
            else:
                self._stale.add(file)

    def save(self, results: Mapping[str, bytes]) -> None:
        table = pa.table({"key": list(results), "result": pa.array(results.values(), pa.large_binary())})
        with pa.ipc.new_file(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write_table(table)
        content = sink.getvalue().to_pybytes()
        file = self._folder.shards / f"{checksum(content)}.arrow"
        self._folder.write(file, content)
        self._stale.discard(file)
        self.results |= results

    def tidy(self) -> None:
        """Remove the shards that are damaged, or of no use to this run."""
        for file in self._stale:
            file.unlink(missing_ok=True)
