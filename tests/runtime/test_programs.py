"""Stored programs give what `jax.jit` gives, are traced once, and survive a cache in any state."""

from functools import partial
from threading import Event
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest

import amrjax
from amrjax.mixture import Priors, model_arguments
from amrjax.mixture.inference import diagnostics
from amrjax.mixture.inference.target import Runner, Target, compiled
from amrjax.mixture.model.program import with_default_priors
from amrjax.runtime import devices, programs, storage

traces = []
X = {"x": np.arange(3.0)}


class Moments(NamedTuple):
    mean: Any
    more: dict[str, Any]


jax.export.register_namedtuple_serialization(Moments, serialized_name="tests.Moments")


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


class ShapesOnly(Runner):
    """Traces a fit's programs, and spares compiling them."""

    def map(self, program, calls, cost):
        with devices.running_on(self.device, float64=True):
            return [jax.tree.map(lambda x: np.zeros(x.shape), program.eval_shape(*call)) for call in calls]


@pytest.mark.parametrize(
    ("drugs", "priors"),
    [(2, Priors()), (2, Priors(sigma=dist.LogNormal(-0.7, 0.2))), (3, Priors())],
    ids=["pair", "the user's priors", "joint"],
)
def test_the_samplers_programs_are_stored_and_reused(folder, monkeypatch, drugs, priors):
    table = amrjax.example_mics(200)
    cells = model_arguments(table.assign(GEN_mic=table["AMP_mic"]), ["AMP", "CHL", "GEN"][:drugs])[0]
    size = {2: 10, 3: 19}[drugs]
    monkeypatch.setattr("amrjax.mixture.inference.target.compiled", compiled.__wrapped__)

    def sites():
        runner = ShapesOnly(devices.find_device("cpu"), float64=True)
        target = Target(with_default_priors, (cells, np.zeros(drugs), priors), runner, fusable=True)
        keys, tuning = np.zeros((1, 2), np.uint32), tuple(np.zeros(1, kind) for kind in "dddld")
        return target.segment(keys, np.zeros((1, size)), np.eye(size), tuning, 0.8, 5).sites

    assert sites()["mu"].shape == (1, 5, drugs, 2) and len(list(folder.iterdir())) == 2
    monkeypatch.delattr("amrjax.mixture.inference.target.potential_energy")
    assert sites()["mu"].shape == (1, 5, drugs, 2)


def test_the_predictive_checks_program_is_stored_and_reused(folder, monkeypatch):
    def shape():
        draws = np.ones((3, 4)), np.ones((3, 2, 2)), np.ones((3, 2)), np.zeros(3)
        return programs.jit(diagnostics._mixture_cdf).eval_shape(draws, np.ones((2, 7))).shape

    assert shape() == (3, 7)
    monkeypatch.delattr(diagnostics, "orthant")
    assert shape() == (3, 7)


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
