"""A batch run from Parquet files to the report, at national scale and at a tenth of it."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import amrjax
from amrjax.datasets import example_surveillance
from amrjax.isolates import category_drugs
from benchmarks.timing import in_new_process

REGIMENS = ["AMC", "AMC + GEN", "CRO", "CRO + GEN", "TZP", "TZP + AMK", "FEP", "CIP", "MEM", "MEM + VAN"]
FILES = 10


def write_files(folder: Path, isolates: int, strata: int) -> None:
    """Write plain text columns, as an export has them."""
    for number in range(FILES):
        table = example_surveillance(isolates // FILES, hospitals=strata, seed=number)
        table["patient"] += f"-{number}"
        labels = ["date", "patient", "hospital", "ward", "specimen_type", "organism"]
        table = table[labels + category_drugs(table)]
        table = table.astype(dict.fromkeys(table.select_dtypes("category"), "string"))
        table.attrs = {}
        table.to_parquet(folder / f"part-{number}.parquet")


def timed(folder: str, device: str) -> dict[str, Any]:
    """Run on the files in ``folder``, first isolates included, then again with every shard finished."""
    start = time.perf_counter()
    config = {
        "input": str(Path(folder, "*.parquet")),
        "output": str(Path(folder, "results")),
        "first_isolates": "episode",
        "wisca": [{"name": "hospitals", "regimens": REGIMENS, "by": "hospital"}],
    }
    done = amrjax.run(config, device=device, progress=False)
    seconds, record = time.perf_counter() - start, done.record
    again = amrjax.run(config, device=device, progress=False).record
    return {
        "rows": sum(file["rows"] for file in record["inputs"]),
        "isolates": record["analyses"][0]["isolates"],
        "strata": record["analyses"][0]["strata"],
        "shards": record["shards"]["computed"],
        "seconds": seconds,
        "stages": record["timings"],
        "rerun_seconds": again["timings"]["total"],
        "rerun_shards": again["shards"]["computed"],
        "report_mb": (done.folder / "report.html").stat().st_size / 1e6,
    }


def run(quick: bool, device: str) -> dict[str, Any]:
    """Each size runs in a new process, whose ``seconds`` include importing and compiling."""
    isolates, strata = (20_000, 40) if quick else (10_000_000, 20_000)
    figures: dict[str, Any] = {}
    for name, part in (("tenth", 10), ("whole", 1)):
        with TemporaryDirectory() as folder:
            write_files(Path(folder), isolates // part, strata // part)
            figures[name] = in_new_process(f"batch.timed({folder!r}, {device!r})")
    return figures | {"time_ratio": figures["whole"]["seconds"] / figures["tenth"]["seconds"]}
