"""Work in units that are keyed by their content, and the shards in which they are computed and kept.

A unit is one stratum's simulation or one fit. Since each has its own key, a shard's boundaries do not
matter to a later run, which computes just the units that no shard holds.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from amrjax.batch.digests import code_version, digest
from amrjax.batch.folder import Folder

_NAME = re.compile(r"[0-9a-f]{64}\.arrow")


class Failure(NamedTuple):
    """Why a unit has no result."""

    message: str

    @classmethod
    def of(cls, error: BaseException, where: str = "") -> "Failure":
        return cls(f"{where}{type(error).__name__}: {error}")


# Takes a device, and gives each unit's result. It is sent to workers, so it holds counts and no rows.
Compute = Callable[[Any], Sequence[bytes | Failure]]


@dataclass(frozen=True)
class Work:
    """Units of one sort, any of which can share a shard."""

    keys: list[str]
    compute: Callable[[list[int]], Compute]  # for the units at these places
    on_cpu: int  # units in a shard
    on_accelerator: int
    fewest_for_accelerator: int = 0


def unit_keys(options: Any, units: Iterator[Any]) -> list[str]:
    """Return the key of each unit, from all that its result depends on."""
    shared = digest(list(code_version().items()), options)
    return [digest(shared, unit) for unit in units]


@dataclass(frozen=True)
class Shard:
    """What one device is asked to compute."""

    analysis: str
    keys: list[str]
    compute: Compute
    device: str | None
    version: dict[str, str]


def cut(
    analysis: str, work: Work, known: Collection[str], size: int | None, device: str | None, platform: str
) -> list[Shard]:
    """Return shards of the units that are not ``known``."""
    due = [place for place, key in enumerate(work.keys) if key not in known]
    if device is None and len(due) < work.fewest_for_accelerator:
        device = platform = "cpu"
    size = size or (work.on_cpu if platform == "cpu" else work.on_accelerator)
    parts = (due[first : first + size] for first in range(0, len(due), size))
    return [
        Shard(analysis, [work.keys[place] for place in part], work.compute(part), device, code_version())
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
            if hashlib.sha256(content).hexdigest() == file.stem:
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
        file = self._folder.shards / f"{hashlib.sha256(content).hexdigest()}.arrow"
        self._folder.write(file, content)
        self._stale.discard(file)
        self.results |= results

    def tidy(self) -> None:
        """Remove the shards that are damaged, or of no use to this run."""
        for file in self._stale:
            file.unlink(missing_ok=True)
