import os
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

from amrjax import InputError, options
from amrjax.runtime.chunks import run_ahead, run_all
from amrjax.runtime.devices import find_device, running_on
from amrjax.runtime.keys import label_keys


def test_keys_depend_on_the_seed_and_the_label_alone():
    keys = label_keys(0, [("a", "b"), ("a, b",), ("ab",), ()])
    assert len(np.unique(keys, axis=0)) == 4
    assert (label_keys(0, [("ab",)]) == keys[2]).all() and (label_keys(1, [("ab",)]) != keys[2]).all()


def test_precision_is_set_within_the_call_only():
    with running_on(find_device("cpu"), float64=True):
        assert jax.numpy.zeros(1).dtype == np.float64
    assert jax.numpy.zeros(1).dtype == np.float32


def test_long_work_shows_progress_and_keeps_its_order(capsys):
    assert run_all(
        lambda i: time.sleep(0.4) or i, range(6), title="Waiting", progress=True, threads=2
    ) == list(range(6))
    assert "Waiting" in capsys.readouterr().err


@pytest.mark.parametrize("threads", [1, 3])
def test_running_ahead_keeps_order_and_takes_few_pieces_early(threads):
    pieces = iter(range(20))
    results = run_ahead(lambda i: i * i, pieces, threads)
    assert [next(results) for _ in range(5)] == [0, 1, 4, 9, 16]
    assert next(pieces) <= 5 + threads
    assert list(run_ahead(abs, range(-9, 0), threads)) == list(range(9, 0, -1))


def test_a_backend_that_cannot_start_shows_its_own_error(monkeypatch):
    def broken():
        raise RuntimeError("Unable to initialize backend 'cuda': no driver")

    with pytest.raises(InputError, match="no device 'abacus'") as refusal:
        find_device("abacus")
    assert "abacus" in str(refusal.value.__cause__)
    monkeypatch.setattr(jax, "default_backend", broken)
    for name in ("cpu", None):
        with pytest.raises(RuntimeError, match="no driver"):
            find_device(name)


def test_the_command_leaves_a_gpus_memory_and_xlas_own_caches_alone():
    script = """
import atexit, os, jax, amrjax.__main__
amrjax.keep_compiled_programs()
caches = jax.config.jax_persistent_cache_enable_xla_caches
atexit.register(lambda: print(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"], caches))
amrjax.__main__.main()
"""
    environment = {name: value for name, value in os.environ.items() if "PREALLOCATE" not in name}
    assert subprocess.check_output([sys.executable, "-c", script, "--help"], env=environment).endswith(
        b"false none\n"
    )


@pytest.mark.parametrize("value", [True, "3", None, 2.5, float("nan"), float("inf"), -1, 11])
def test_whole_numbers_are_checked(value):
    with pytest.raises(InputError, match="draws must be a whole number from 0 to 10"):
        options.whole_number("draws", value, 0, 10)
