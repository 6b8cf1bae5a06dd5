"""What a run notes as it goes: the time of each stage, and its warnings."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from amrjax.errors import Finding, InputWarning, warn


@dataclass
class Journal:
    start: float = field(default_factory=time.perf_counter)
    seconds: dict[str, float] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)  # by their text

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keep the findings of each `InputWarning`, and give each to the user once."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", InputWarning)
                yield
        finally:
            findings: dict[str, Finding] = {}
            for warning in caught:
                if isinstance(warning.message, InputWarning) and warning.message.findings:
                    findings |= {str(finding): finding for finding in warning.message.findings}
                else:
                    warnings.warn_explicit(
                        warning.message, warning.category, warning.filename, warning.lineno
                    )
            new = {text: finding for text, finding in findings.items() if text not in self.findings}
            self.findings |= new
            warn(list(new.values()))

    def warnings(self) -> list[str]:
        """Return the findings as the outputs may hold them: without any cell of the data."""
        return list(dict.fromkeys(finding.text(withhold=True) for finding in self.findings.values()))

    def timings(self) -> dict[str, float]:
        stages = self.seconds | {"total": time.perf_counter() - self.start}
        return {stage: round(seconds, 3) for stage, seconds in stages.items()}
