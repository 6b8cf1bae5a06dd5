"""A posterior on a device: its compiled potential and segments of NUTS, and the calls made of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export, lax
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import hmc_util
from numpyro.infer.util import constrain_fn, potential_energy

from amrjax.runtime import xla_cpu
from amrjax.runtime.batching import Batcher
from amrjax.runtime.chunks import pad, run_all
from amrjax.runtime.devices import Device, running_on
from amrjax.runtime.keys import as_key
from amrjax.runtime.programs import jit

Model = Callable[..., None]
SEGMENT_LENGTH = 250  # iterations per call, at most
_DEEPEST = 8  # doublings of a trajectory; real panels need three or four


class Segment(NamedTuple):
    """The outcome of one call. Arrays are ``[SEGMENT_LENGTH, ...]``, filled as far as was asked."""

    position: Any
    diverging: Any
    steps: Any
    sites: dict[str, Any]
    tuning: tuple[Any, ...]


export.register_namedtuple_serialization(Segment, serialized_name="amrjax.Segment")


def _unravel(model: Model, arguments: tuple) -> Callable[[Array], dict[str, Array]]:
    """Return the map from a flat position to the model's unconstrained sites."""

    def latents() -> dict[str, Array]:
        sites = handlers.trace(handlers.seed(model, 0)).get_trace(*arguments).values()
        free = [site for site in sites if site["type"] == "sample" and not site["is_observed"]]
        return {site["name"]: biject_to(site["fn"].support).inv(site["value"]) for site in free}

    return ravel_pytree({name: jnp.zeros(site.shape) for name, site in jax.eval_shape(latents).items()})[1]


def _potential(model: Model, arguments: tuple) -> Callable[[Array], Array]:
    unravel = _unravel(model, arguments)
    return lambda position: potential_energy(model, arguments, {}, unravel(position))


def _with_row(tables: Any, i: Array, rows: Any) -> Any:
    return jax.tree.map(lambda table, row: table.at[i].set(row), tables, rows)


def _potentials(
    model: Model, fuse: bool, arguments: tuple, positions: Array, count: Array
) -> tuple[Array, Array]:
    def run(arguments: tuple, positions: Array, count: Array) -> tuple[Array, Array]:
        evaluate = jax.value_and_grad(_potential(model, arguments))

        def one(i: Array, results: tuple[Array, Array]) -> tuple[Array, Array]:
            return _with_row(results, i, evaluate(positions[i]))

        return lax.fori_loop(0, count, one, (jnp.zeros(len(positions)), jnp.zeros_like(positions)))

    return (xla_cpu.fused(run) if fuse else run)(arguments, positions, count)


def _segment(
    model: Model,
    fuse: bool,
    arguments: tuple,
    key: Array,
    start: tuple[Array, Array, Array],
    scale: Array,
    tuning: tuple[Array, ...],
    accept: Array,
    count: Array,
) -> Segment:
    """Run ``count`` iterations from a position with its potential and gradient.

    NUTS moves in units of ``scale``, a square root of the posterior covariance. ``tuning`` is the state
    of NumPyro's dual averaging, which aims at ``accept``; where that is 0 the step size stays fixed.
    """
    origin, energy, gradient = start
    momentum_key, tree_key = jax.random.split(as_key(key))
    momenta = jax.random.normal(momentum_key, (SEGMENT_LENGTH, len(origin)))
    keys = jax.random.key_data(jax.random.split(tree_key, SEGMENT_LENGTH))

    def run(
        arguments: tuple,
        origin: Array,
        scale: Array,
        momenta: Array,
        keys: Array,
        carry: tuple,
        accept: Array,
        count: Array,
    ) -> tuple:
        potential = _potential(model, arguments)

        def kinetic(_: Array, momentum: Array) -> Array:
            return momentum @ momentum / 2

        _, leapfrog = hmc_util.velocity_verlet(lambda offset: potential(origin + scale @ offset), kinetic)

        def iterate(i: Array, carry: tuple) -> tuple:
            (offset, energy, gradient), tuning, record = carry
            state = hmc_util.IntegratorState(offset, momenta[i], energy, gradient)
            step_size = jnp.exp(jnp.where(accept > 0, tuning[0], tuning[1]))
            tree = hmc_util.build_tree(
                leapfrog,
                kinetic,
                state,
                jnp.ones(len(origin)),
                step_size,
                as_key(keys[i]),
                max_tree_depth=_DEEPEST,
            )
            tuned = hmc_util.dual_averaging()[1](accept - tree.sum_accept_probs / tree.num_proposals, tuning)
            new = tree.z_proposal, tree.diverging, tree.num_proposals
            return (
                (tree.z_proposal, tree.z_proposal_pe, tree.z_proposal_grad),
                jax.tree.map(partial(jnp.where, accept > 0), tuned, tuning),
                _with_row(record, i, new),
            )

        return lax.fori_loop(0, count, iterate, carry)

    record = jnp.zeros_like(momenta), jnp.zeros(SEGMENT_LENGTH, bool), jnp.zeros(SEGMENT_LENGTH, int)
    carry = (jnp.zeros_like(origin), energy, gradient @ scale), tuning, record
    _, tuning, (offsets, diverging, steps) = (xla_cpu.fused(run) if fuse else run)(
        arguments, origin, scale, momenta, keys, carry, accept, count
    )
    positions, unravel = origin[None] + offsets @ scale.T, _unravel(model, arguments)
    sites = jax.vmap(lambda x: constrain_fn(model, arguments, {}, unravel(x), return_deterministic=True))(
        positions
    )
    return Segment(positions, diverging, steps, sites, tuning)


def _stacked(program: Callable[..., Any], model: Model, *arguments: Any) -> Any:
    return jax.vmap(partial(program, model, False))(*arguments)


@cache
def compiled(model: Model, platform: str, batched: bool, fusable: bool) -> list[Callable[..., Any]]:
    """Return the programs that evaluate potentials and that run NUTS, for one call or a stack of them."""
    if batched:
        return [jit(partial(_stacked, program, model)) for program in (_potentials, _segment)]
    fuse, options = fusable and platform == "cpu", xla_cpu.no_library_calls(platform)
    return [
        jit(partial(program, model, fuse), compiler_options=options) for program in (_potentials, _segment)
    ]


@dataclass(frozen=True)
class Runner:
    """Where a fit's calls run: on ``threads`` of its own, or in batches with those of other fits."""

    device: Device
    float64: bool
    threads: int | None = None
    batcher: Batcher | None = None

    def map(self, program: Callable[..., Any], calls: list[tuple], cost: float) -> list[Any]:
        def call(arguments: tuple) -> Any:
            with running_on(self.device, float64=self.float64):
                return jax.tree.map(np.asarray, program(*arguments))

        if self.batcher is None:
            return run_all(call, calls, threads=self.threads)
        with running_on(self.device, float64=self.float64):
            return self.batcher.map(program, calls, cost)


class Target:
    """A NumPyro model with its arguments. It is ``fusable`` if it is known to compile when fused."""

    def __init__(self, model: Model, arguments: tuple, runner: Runner, *, fusable: bool) -> None:
        self._runner, self._cost = runner, 1.0
        self._potentials, self._segment = compiled(
            model, runner.device.platform, runner.batcher is not None, fusable
        )
        self._arguments = jax.tree.map(lambda x: np.asarray(x, float), arguments)
        if runner.batcher is None:
            with running_on(runner.device, float64=runner.float64):
                self._arguments = jax.device_put(self._arguments, runner.device)

    def potentials(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the potential at each position, infinite where it is not defined, and its gradient."""
        size = positions.shape[1] + 1  # a Hessian's worth
        parts = [positions[first : first + size] for first in range(0, len(positions), size)]
        results = self._runner.map(
            self._potentials, [(self._arguments, pad(part, size), len(part)) for part in parts], 0
        )
        energy, gradient = (
            np.concatenate(column, dtype=float)[: len(positions)] for column in zip(*results, strict=True)
        )
        defined = np.isfinite(energy) & np.isfinite(gradient).all(axis=1)
        return np.where(defined, energy, np.inf), np.where(defined[:, None], gradient, 0)

    def segment(
        self,
        keys: np.ndarray,
        positions: np.ndarray,
        scale: np.ndarray,
        tuning: tuple,
        accept: float,
        count: int,
    ) -> Segment:
        """Advance each chain by ``count`` iterations. Arrays are ``[chains, iterations, ...]``."""
        starts = zip(positions, *self.potentials(positions), strict=True)
        chains = zip(keys, starts, zip(*tuning, strict=True), strict=True)
        calls = [(self._arguments, key, start, scale, state, accept, count) for key, start, state in chains]
        segments = self._runner.map(self._segment, calls, self._cost * count)
        stacked = jax.tree.map(lambda *by_chain: np.array(by_chain), *segments)
        record = jax.tree.map(lambda x: x[:, :count], stacked._replace(tuning=()))
        self._cost = record.steps.mean()
        return record._replace(tuning=stacked.tuning)
