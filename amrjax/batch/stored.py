"""A finished run, as its output folder holds it."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from amrjax.errors import InputError, suggest
from amrjax.runtime.storage import file_checksum

FORMAT_VERSION = 1
RECORD, REPORT = "run.json", "report.html"


def read_versioned(path: Path) -> dict[str, Any]:
    """Read one of the folder's JSON files, unless it has a format that this version does not know."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from None
    if not isinstance(content, dict) or "format_version" not in content:
        raise InputError(f"{str(path)!r} was not written by amrjax: it has no format_version.")
    if (version := content["format_version"]) != FORMAT_VERSION:
        raise InputError(
            f"{str(path)!r} has format version {version!r}, and this amrjax knows only version "
            f"{FORMAT_VERSION}. Upgrade amrjax."
        )
    return content


@dataclass(frozen=True, eq=False)
class _Tables(Mapping[str, pd.DataFrame]):
    folder: Path
    record: dict[str, Any]

    def _names(self) -> list[str]:
        return [name for analysis in self.record["analyses"] for name in analysis["tables"]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        return f"Tables({self._names()})"

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._names():
            raise KeyError(f"The run has no table {name!r}.{suggest(name, self._names())}")
        file = self.folder / f"{name}.parquet"
        if file_checksum(file) != self.record["outputs"][file.name]:
            raise InputError(f"{str(file)!r} has changed since this run wrote it.")
        return pd.read_parquet(file)


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """An output folder.

    Attributes
    ----------
    folder : Path
    record : dict
        The content of ``run.json``.
    tables : mapping of str to DataFrame
        Each analysis's table under its name, and further ones such as ``"pairs.changes"``. A table is read
        when it is asked for, and checked against its hash.
    """

    folder: Path
    record: dict[str, Any]

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return _Tables(self.folder, self.record)

    def __repr__(self) -> str:
        shards, lines = self.record["shards"], []
        for analysis in self.record["analyses"]:
            state = (
                ", ".join(analysis["tables"]) if analysis["status"] == "complete" else "FAILED, so no table"
            )
            strata = "1 stratum" if analysis["strata"] == 1 else f"{analysis['strata']:,} strata"
            lines.append(f"{analysis['name']} ({analysis['kind']}, {strata}): {state}")
        counts = ", ".join(f"{shards[key]:,} {key}" for key in ("computed", "reused", "failed"))
        damaged = f" Replaced as damaged: {shards['damaged']:,}." if shards["damaged"] else ""
        return "\n".join([*lines, f"Shards: {counts}.{damaged}", f"Report: {self.folder / REPORT}"])


class IncompleteRun(RuntimeError):
    """Some shards failed. The other analyses were written, and ``run`` holds them."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        failures = self.run.record["failures"]
        lines = [f"{failure['analysis']}: {failure['error']}" for failure in failures[:10]]
        head = f"Failed shards: {len(failures):,}. Their analyses have no tables. Run again to retry them."
        return "\n".join([head, *lines])


def open_run(folder: str | os.PathLike[str]) -> Run:
    """Open the output folder of `run`.

    Parameters
    ----------
    folder : path

    Returns
    -------
    Run

    Raises
    ------
    InputError
        If no run has finished there, or its format is of a later version.

    Examples
    --------
    >>> import amrjax, tempfile
    >>> analysis = {"name": "species", "regimens": ["CIP"]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = amrjax.run({"input": {"example": "isolates"}, "output": folder, "antibiogram": [analysis]})
    ...     open_run(folder).tables["species"].at[0, "organism"]
    'Escherichia coli'
    """
    path = Path(folder).expanduser().absolute()
    if not (path / RECORD).is_file():
        raise InputError(f"No run has finished in {str(folder)!r}: it has no {RECORD}.")
    return Run(path, read_versioned(path / RECORD))
