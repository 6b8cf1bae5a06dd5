"""The compiled programs: a NumPyro model's potential, and a segment of NUTS. They depend on shapes alone."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, export, lax
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import hmc_util
from numpyro.infer.util import constrain_fn, potential_energy

from amrjax.runtime import xla_cpu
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
