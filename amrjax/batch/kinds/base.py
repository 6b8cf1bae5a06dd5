"""What a kind of analysis provides: checked options, counts and their work, tables and a section."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from amrjax import options
from amrjax.batch import keys
from amrjax.batch.privacy import Privacy
from amrjax.batch.shards import Work
from amrjax.errors import InputError
from amrjax.isolates.filters import Filter
from amrjax.isolates.values import plain
from amrjax.report import Section

# No dot, which leaves "name.part" free for further tables, and none of Windows's devices.
_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)$)\w([\w -]*\w)?")
_LONGEST_NAME = 120  # bytes

# The tables by part, "" being the main one, and what makes the report's section.
Assembled = tuple[dict[str, pd.DataFrame], Callable[[], Section]]


@dataclass(frozen=True)
class Shared:
    """What an analysis takes from the top of the config."""

    base: Path
    seed: int
    privacy: Privacy
    top_keys: frozenset[str]

    def path(self, key: str, value: Any) -> Path:
        return self.base / Path(keys.text(key, value)).expanduser()

    def filters(self, given: Any) -> tuple[Filter, ...]:
        rules = keys.table("filter", given).items()
        return tuple(Filter.of(name, rule, private=self.privacy.identifies(name)) for name, rule in rules)


@dataclass(frozen=True)
class Counts:
    """An analysis that needs its isolates no more. ``assemble`` takes the results of each `Work`."""

    strata: int
    work: list[Work]
    assemble: Callable[[list[list[bytes]]], Assembled]


class Kind(ABC):
    """One ``[[key]]`` table of the config. Making one checks it."""

    key: ClassVar[str]
    reads_isolates = True

    def __init__(self, spec: dict[str, Any], shared: Shared, function: Any, **extra: Any) -> None:
        """Allow the options of ``function``, and the ``extra`` ones with these defaults."""
        defaults = keys.defaults_of(function, without=["isolates", "device", "progress"]) | extra
        defaults |= {"seed": shared.seed} if "seed" in defaults else {}
        defaults = {"name": keys.REQUIRED, **defaults, "filter": None, "shard_size": None}
        if misplaced := [key for key in spec if key not in defaults and key in shared.top_keys]:
            raise InputError(f"{misplaced[0]!r} belongs at the top of the config, above every [table].")
        self.options = keys.filled(spec, defaults)
        self.name = keys.text("name", self.options.pop("name"))
        if not _NAME.fullmatch(self.name) or len(self.name.encode()) > _LONGEST_NAME:
            raise InputError(
                f"The name {self.name!r} cannot be a file's. Use up to {_LONGEST_NAME} letters, digits and "
                "underscores, with spaces or hyphens between them."
            )
        self.filters = shared.filters(self.options.pop("filter"))
        size = self.options.pop("shard_size")
        self.shard_size = None if size is None else options.whole_number("shard_size", size, 1)
        self.by = keys.texts("by", self.options["by"])
        shared.privacy.check_labels(self.by)
        self.files: list[Path] = []  # that it reads besides the input
        self.parts = [""]  # the tables that it may write

    @property
    def place(self) -> str:
        return f"[[{self.key}]] {self.name!r}"

    @property
    def periodic(self) -> bool:
        return "period" in map(plain, self.by)

    def table_name(self, part: str) -> str:
        return f"{self.name}.{part}" if part else self.name

    def given(self, *names: str) -> list[Any]:
        return [self.options[name] for name in names]

    @abstractmethod
    def count(self, isolates: pd.DataFrame | None) -> Counts:
        """Reduce the chosen isolates to counts."""
