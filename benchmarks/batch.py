"""A batch run from Parquet files to the report, up to national scale."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import amrjax
from amrjax.datasets import example_surveillance
from amrjax.isolates import category_drugs
from benchmarks.clocks import once
from benchmarks.ladders import Case
from benchmarks.timing import Figures, in_new_process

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


def timed(folder: str, device: str) -> Figures:
    """Run on the files in ``folder``, first isolates included, then again with every shard finished."""
    config = {
        "input": str(Path(folder, "*.parquet")),
        "output": str(Path(folder, "results")),
        "first_isolates": "episode",
        "wisca": [{"name": "hospitals", "regimens": REGIMENS, "by": "hospital"}],
    }
    run = partial(amrjax.run, config, device=device, progress=False)
    done, figures = once(run, device)
    record, again = done.record, run().record
    return figures | {
        "rows": sum(file["rows"] for file in record["inputs"]),
        "isolates": record["analyses"][0]["isolates"],
        "strata": record["analyses"][0]["strata"],
        "shards": record["shards"]["computed"],
        "stages": record["timings"],
        "rerun_seconds": again["timings"]["total"],
        "rerun_shards": again["shards"]["computed"],
        "report_mb": (done.folder / "report.html").stat().st_size / 1e6,
    }


def _measure(isolates: int, strata: int, device: str) -> Figures:
    """The run has a process of its own, so that writing the files is no part of its peak memory."""
    with TemporaryDirectory() as folder:
        write_files(Path(folder), isolates, strata)
        return in_new_process(f"batch.timed({folder!r}, {device!r})")


def _cases(sizes: list[int], device: str) -> list[Case]:
    return [Case(f"{n:,} in {n // 500:,}", partial(_measure, n, n // 500, device)) for n in sizes]


def small(quick: bool, device: str) -> list[Case]:
    return _cases([2000 if quick else 200_000], device)


def large(quick: bool, device: str) -> list[Case]:
    return _cases([2000, 20_000] if quick else [10**6, 10**7], device)
