"""One study on one device. As a process of its own, it prints each case as soon as it is measured."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name

from benchmarks.ladders import Case, climb
from benchmarks.studies import STUDIES, WHOLE
from benchmarks.timing import Figures

MARK = "measured: "  # sets the figures apart from whatever a library prints


def cases_of(study: str, quick: bool, device: str) -> list[Case]:
    function = partial(resolve_name(f"benchmarks.{STUDIES[study].cases}"), quick, device)
    return [Case(study, function)] if study in WHOLE else function()


def messages(cases: list[Case], deadline: float) -> Iterator[dict[str, Figures | None]]:
    """Yield the names of all the cases, so that a crash leaves them known, and then each one's figures."""
    yield dict.fromkeys(case.name for case in cases)
    for name, figures in climb(cases, deadline):
        yield {name: figures}


def encoded(message: dict[str, Figures | None]) -> str:
    """Return strict JSON, to five significant digits."""
    text = json.dumps(message, default=lambda x: x.tolist())
    return json.dumps(
        json.loads(text, parse_float=lambda x: float(f"{float(x):.5g}"), parse_constant=lambda _: None)
    )


if __name__ == "__main__":
    study, size, device, deadline = sys.argv[1:]
    for message in messages(cases_of(study, size == "quick", device), float(deadline)):
        print(f"\n{MARK}{encoded(message)}", flush=True)
