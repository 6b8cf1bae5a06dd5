"""What a run notes as it goes: the time of each stage, and its warnings."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from amrjax.errors import InputWarning, warn


@dataclass
class Journal:
    start: float = field(default_factory=time.perf_counter)
    seconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keep the lines of each `InputWarning`, and give each to the user once."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", InputWarning)
                yield
        finally:
            lines = []
            for each in caught:
                if issubclass(each.category, InputWarning):
                    lines += str(each.message).splitlines()
                else:
                    warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
            known = set(self.notes)
            self.notes += (new := [line for line in dict.fromkeys(lines) if line not in known])
            warn(new)

    def timings(self) -> dict[str, float]:
        stages = self.seconds | {"total": time.perf_counter() - self.start}
        return {stage: round(seconds, 3) for stage, seconds in stages.items()}
