import pytest

import amrjax


@pytest.fixture(scope="session")
def example():
    return amrjax.example_isolates()


@pytest.fixture(scope="session")
def r_example(shared):
    return amrjax.read(shared / "data/amr/example_isolates.csv")
