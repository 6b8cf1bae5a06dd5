"""The reference data, which belong to others and are not part of the project."""

import os
from pathlib import Path


def reference_file(name: str) -> Path | None:
    """Return a file or folder under ``AMRJAX_REFERENCE_DATA``, or None where it is absent."""
    path = Path(os.environ.get("AMRJAX_REFERENCE_DATA", Path(__file__).parents[2] / "shared"), name)
    return path if path.exists() else None
