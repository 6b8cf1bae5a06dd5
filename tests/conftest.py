import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which belongs to others and is not part of the project."""
    folder = Path(os.environ.get("AMRJAX_REFERENCE_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("no reference data: set AMRJAX_REFERENCE_DATA to its folder")
    return folder
