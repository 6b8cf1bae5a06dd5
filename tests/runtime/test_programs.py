"""Stored programs give what `jax.jit` gives, are traced once, and survive a cache in any state."""

from functools import partial
from threading import Event
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

from amrjax.mixture import Priors
from amrjax.mixture.inference.placement import Placement
from amrjax.runtime import devices, programs, storage
from benchmarks import programs as shapes

traces = []
X = {"x": np.arange(3.0)}


@programs.storable
class Moments(NamedTuple):
    mean: Any
    more: dict[str, Any]


def moments(power, values, shift, *, scale=1):
    traces.append(power)
    return Moments(jnp.mean(values["x"] ** power) * scale, {"b": (values["x"] + shift, None), "a": [shift]})


def run(function=partial(moments, 2), values=X, **static):  # noqa: B008
    """Call a new `jit`, which has nothing in memory, as a new process would."""
    return jax.device_get(programs.jit(function, static_argnames=list(static))(values, 0.5, **static))


def assert_same(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    jax.tree.map(partial(np.testing.assert_array_equal, strict=True), found, expected)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "program_folder", lambda: tmp_path / "traced")
    monkeypatch.setattr(programs, "_version", lambda: "one")
    monkeypatch.setattr(storage, "LIBRARIES", (*storage.LIBRARIES, __name__.partition(".")[0]))
    traces.clear()
    return tmp_path / "traced"


def test_a_program_is_traced_once_and_gives_what_jit_does(folder):
    first, second = run(), run()
    assert traces == [2] and len(list(folder.iterdir())) == 1
    for found in (first, second):
        assert_same(found, jax.device_get(jax.jit(partial(moments, 2))(X, 0.5)))


def test_whatever_changes_the_program_changes_its_file(folder, monkeypatch):
    assert run().mean == pytest.approx(5 / 3)
    assert run(partial(moments, 3)).mean == 3
    assert [run(partial(moments, 3), scale=scale).mean for scale in (2, 3)] == [6, 9]
    assert run(values={"x": np.ones(5)}).mean == 1
    with jax.enable_x64(True):
        assert run().mean.dtype == np.float64
    monkeypatch.setattr(programs, "_version", lambda: "another")
    run()
    assert len(traces) == len(list(folder.iterdir())) == 7


def test_code_with_no_lasting_name_is_never_stored(folder):
    def closure(power):
        return lambda values, shift: moments(power, values, shift)

    assert [run(closure(power)).mean for power in (1, 3)] == [1, 3]
    assert run(partial(jax.vmap(moments, (None, 0, None)), 2)).mean.tolist() == [0, 1, 4]
    assert not folder.exists()


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b.replace(b"mean", b"mode")])
def test_a_damaged_file_is_replaced(folder, damage):
    expected = run()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert_same(run(), expected)
    assert_same(run(), expected)
    assert traces == [2, 2]


def test_a_folder_that_cannot_be_written_stops_nothing(folder):
    folder.write_text("a file in the way")
    assert run().mean == pytest.approx(5 / 3)
    assert traces == [2]


def test_the_functions_own_errors_are_raised(folder):
    with pytest.raises(KeyError, match="x"):
        run(values={"y": np.ones(2)})


@pytest.mark.parametrize(
    ("drugs", "priors"),
    [(2, Priors(sigma=dist.LogNormal(-0.7, 0.2))), (3, "default")],
    ids=["a pair with the user's priors", "joint"],
)
def test_the_samplers_programs_are_stored_and_reused(folder, monkeypatch, drugs, priors):
    every = list(
        shapes.mixture(drugs, Placement(None, fits=1, batch=1, lanes=1, threads=1, rounds=1), priors)
    )

    def results():
        return [programs.jit(function).eval_shape(*arguments) for _, function, arguments in every]

    first = results()
    assert len(list(folder.iterdir())) == len(every)
    monkeypatch.delattr("amrjax.mixture.inference.programs._mapped")
    assert jax.tree.leaves(results()) == jax.tree.leaves(first)


def test_values_that_differ_only_in_their_class_have_different_keys(folder):
    values = [(1, 2), Moments(1, 2), {"a": 1}, [("a", 1)], partial(moments, 1), [moments, (1,), {}]]
    assert len({storage.digest(value) for value in values}) == len(values)


def test_nothing_is_kept_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "_keeping", Event())
    before = jax.config.values["jax_compilation_cache_dir"]
    try:
        jax.config.update("jax_compilation_cache_dir", str(tmp_path))
        assert devices.program_folder() is None
        devices._keeping.set()
        assert devices.program_folder() == tmp_path / "traced"
    finally:
        jax.config.update("jax_compilation_cache_dir", before)
