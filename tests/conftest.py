import os
import re
from tempfile import TemporaryDirectory
from threading import Event

import pytest
from hypothesis import settings

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_configure(config):
    """Let the workers, and the processes that tests start, share what takes long to compile."""
    if not hasattr(config, "workerinput"):
        folder = TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name


@pytest.fixture(autouse=True)
def unchanged_settings(monkeypatch):
    """Commands that run within this process leave JAX's settings alone."""
    monkeypatch.setattr("amrjax.runtime.devices.keep_compiled_programs", lambda: None)
    monkeypatch.setattr("amrjax.runtime.devices._keeping", Event())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each model's tests to one worker, so that its programs are compiled once."""
    for item in items:
        # These compile programs of their own, and even out the two workers' times.
        fits = re.search(
            r"mixture(?!/test_(model|nuts|diagnostics|likelihood))|README\.md|mdr\.md", item.nodeid
        )
        item.add_marker(pytest.mark.xdist_group("mixture" if fits else "the rest"))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which belongs to others and is not part of the project."""
    from benchmarks.reference import reference_file

    if (folder := reference_file("data")) is None:
        # A CI run that left out the comparisons with R and Stan would prove less than the manual claims.
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("no reference data: set AMRJAX_REFERENCE_DATA to its folder")
    return folder.parent


@pytest.fixture
def compilations():
    """The programs that JAX compiles during the test."""
    import jax.monitoring

    names = []

    def listen(event, _, **details):
        if "backend_compile" in event:
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
