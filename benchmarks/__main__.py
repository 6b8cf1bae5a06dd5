"""Time amrjax on the CPU and on an accelerator, store the figures, and write the page on performance."""

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from math import inf
from pathlib import Path

from benchmarks import running
from benchmarks.store import RESULTS, Recorder
from benchmarks.studies import MINUTES, STUDIES, SUITE
from benchmarks.timing import ROOT, in_new_process

_PAGE_SECONDS = 10


def parse(arguments: list[str]) -> Namespace:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    longer = ", ".join(name for name in STUDIES if name not in SUITE)
    names = f"by default the suite: {', '.join(SUITE)}. Longer ones: {longer}. page only writes the page."
    parser.add_argument("studies", nargs="*", help=names)
    parser.add_argument("--minutes", type=float, help=f"{MINUTES} for the suite; no limit for named studies")
    parser.add_argument(
        "--device", action="append", help="cpu or gpu:0, repeatable; by default the CPU and any accelerator"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, written to build/benchmarks")
    parser.add_argument("--output", type=Path, help="a folder for the results and the page")
    given = parser.parse_args(arguments)
    if unknown := set(given.studies) - {*STUDIES, "page"}:
        parser.error(f"there is no study {unknown.pop()!r}")
    if given.minutes is None:
        given.minutes = inf if given.studies else MINUTES
    if given.quick and not given.output:
        given.output = ROOT / "build" / "benchmarks"
    return given


def measure(given: Namespace) -> bool:
    """Run the studies, and return whether none failed."""
    deadline = time.time() + 60 * given.minutes - _PAGE_SECONDS
    # A process that took most of a GPU's memory would leave none for its children.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    machine = in_new_process("machine.describe()")
    del machine["peak_gb"]
    devices = given.device or ["cpu", *[f"{machine['platform']}:0"] * (machine["platform"] != "cpu")]
    limit = [] if given.minutes in (MINUTES, inf) else [f"--minutes {given.minutes:g}"]
    options = [*limit, *(f"--device {each}" for each in given.device or ()), *["--quick"] * given.quick]
    command = " ".join(["python -m benchmarks", *given.studies, *options])
    recorder, shown = Recorder(given.output or RESULTS, machine, command), {}
    for study, device, cases in running.run(given.studies or list(SUITE), devices, given.quick, deadline):
        recorder.save(study, device, cases)
        for name, figures in cases.items():
            news = figures.get("missing") or (f"{figures['seconds']:.3g} s" if _timed(figures) else "done")
            if news != "not reached" and (study, device, name) not in shown:
                shown[study, device, name] = news
                print(f"{study} on {device}, {name}: {news}", flush=True)
    return not any(news.startswith("failed") for news in shown.values())


def _timed(figures: dict[str, object]) -> bool:
    return isinstance(figures.get("seconds"), float)


def main(arguments: list[str]) -> int:
    given = parse(arguments)
    sound = given.studies == ["page"] or measure(given)
    # Workers inherit this process's peak memory, so Matplotlib is loaded only now.
    from benchmarks.page import write_page

    print(f"Wrote {write_page(given.output or RESULTS, given.output or ROOT / 'docs')}")
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
