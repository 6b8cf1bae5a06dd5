"""From a CSV file to first isolates, against ``pandas.read_csv`` alone.

Run ``python benchmarks/reading.py`` for the figures as JSON. Each timing is in a process of its own, so that
no cache is warm and the peak memory is its own.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pa_csv

from amrjax.isolates import first_isolates, read
from amrjax.reference import all_drugs, all_organisms

DRUGS = 40
_CHUNK = 500_000


def write_isolates(path: Path, rows: int) -> None:
    """Write a seeded export: two isolates a patient, ten years, a long tail of species, half tested."""
    rng = np.random.default_rng(0)
    organisms = [each.name for each in all_organisms() if each.rank == "species"][:90]
    shares = 1 / np.arange(1, len(organisms) + 1) ** 1.3
    with path.open("wb") as file:
        for start in range(0, rows, _CHUNK):
            size = min(_CHUNK, rows - start)
            columns = {
                "date": np.datetime64("2015-01-01") + rng.integers(3650, size=size),
                "patient": np.char.add("P", rng.integers(rows // 2, size=size).astype(str)),
                "age": rng.integers(100, size=size),
                "ward": rng.choice(["ICU", "Clinical", "Outpatient"], size),
                "organism": pa.array(organisms).take(rng.choice(len(shares), size, p=shares / shares.sum())),
            }
            results = pa.array([""] * 10 + ["S"] * 6 + ["I"] + ["R"] * 3)
            columns |= {drug.code: results.take(rng.integers(20, size=size)) for drug in all_drugs()[:DRUGS]}
            if not start:
                file.write(f"{','.join(columns)}\n".encode())
            options = pa_csv.WriteOptions(include_header=False, quoting_style="none")
            pa_csv.write_csv(pa.table(columns), file, options)


def _peak_mb() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, ru_maxrss starts from the parent's peak.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _measure(way: str, path: str) -> dict[str, float]:
    before, start = _peak_mb(), time.perf_counter()
    rows = len(pd.read_csv(path) if way == "pandas" else first_isolates(read(path)))
    return {"seconds": time.perf_counter() - start, "memory_mb": _peak_mb() - before, "rows_out": rows}


def _run(way: str, path: Path) -> dict[str, float]:
    command = [sys.executable, __file__, way, str(path)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def run(quick: bool) -> dict:
    """Time a million isolates and a tenth of that, as medians of five; with ``quick``, a few thousand."""
    rows, repeats = (5_000, 1) if quick else (1_000_000, 5)
    with tempfile.TemporaryDirectory() as folder:
        whole, part = Path(folder) / "whole.csv", Path(folder) / "tenth.csv"
        write_isolates(whole, rows)
        write_isolates(part, rows // 10)
        # Taking turns spreads a busy spell of the machine over all three.
        turns = [(_run("amrjax", whole), _run("pandas", whole), _run("amrjax", part)) for _ in range(repeats)]
        size = whole.stat().st_size / 2**20
    ours, theirs, tenth = (
        sorted(runs, key=lambda each: each["seconds"])[repeats // 2] for runs in zip(*turns, strict=True)
    )
    return {
        "isolates": rows,
        "drugs": DRUGS,
        "file_mb": size,
        "read_and_first_isolates": ours,
        "pandas_read_csv": theirs,
        "a_tenth_of_the_rows": tenth,
        "time_over_pandas": ours["seconds"] / theirs["seconds"],
        "time_for_ten_times_the_rows": ours["seconds"] / tenth["seconds"],
        "memory_for_ten_times_the_rows": ours["memory_mb"] / max(tenth["memory_mb"], 1),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:]) if len(sys.argv) == 3 else run(quick=False), indent=2))
