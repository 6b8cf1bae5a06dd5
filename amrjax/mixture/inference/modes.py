"""The modes of a posterior, each with the normal distribution that matches its curvature."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from amrjax.mixture.inference.nuts import Point, select
from amrjax.mixture.inference.target import Potential
from amrjax.runtime.xla_cpu import stored

_PROBE = 0.1  # sds: the step that measures a curvature, wide enough for float32
_FLATTEST = 0.25  # the least curvature, as under a bounded prior
_ARRIVED = 0.02  # the squared distance to the mode, in sds
_LEAST_MASS = 3.0  # a mode gets a chain if its log mass is within this of the best one's
_HOPELESS = 50.0  # an energy so far above the best mode's that no width could make up for it


class Mode(NamedTuple):
    """A Laplace approximation, in unconstrained coordinates."""

    point: Point
    scale: Array  # a root of the covariance
    inverse: Array  # of the scale
    log_volume: Array

    @property
    def log_mass(self) -> Array:
        return self.log_volume - self.point.energy


class _Search(NamedTuple):
    mode: Mode
    reach: Array  # the share of Newton's step to try
    probes: Array  # that are still due
    checks: Array  # times that the curvature has been measured in full
    turns: Array
    done: Array


def _distances(modes: Mode, position: Array) -> Array:
    """Return the squared distance, in sds, from each of the stacked modes."""
    offsets = (modes.inverse * (position[None] - modes.point.position)[:, None]).sum(-1)
    return (offsets**2).sum(-1)


def _on_slope(modes: Mode, point: Point) -> Array:
    """Whether a point lies among some mode's own draws, about as far below it as its curvature predicts."""
    distance, fall = _distances(modes, point.position), point.energy - modes.point.energy
    return (
        (distance <= 2 * len(point.position)) & (fall >= distance / 4 - 0.5) & (fall <= distance + 0.5)
    ).any()


def _with_curvature(mode: Mode, step: Array, change: Array) -> Mode:
    """Update the scale by BFGS, from a whitened step and the change that it made in the whitened gradient.

    A step along a column of the scale makes the others conjugate to it. So one along each of them in turn
    measures the whole Hessian, with no matrix to factorise.
    """
    moved, length = mode.scale @ step, jnp.sqrt(step @ step)
    measured = step @ change
    # Where the posterior is flat or bends the wrong way, only the width along the step is learnt.
    curvature = jnp.maximum(jnp.abs(measured), _FLATTEST * moved @ moved)
    change = jnp.where(measured >= curvature, change, step * curvature / length**2)
    stretch = length / jnp.sqrt(curvature)
    row = stored(step * stretch / length**2 - change / curvature)
    scale = mode.scale + moved[:, None] * row[None]
    inverse = mode.inverse - step[:, None] * stored(row @ mode.inverse / stretch)[None]
    return Mode(mode.point, scale, inverse, mode.log_volume + jnp.log(stretch))


def _descend(potential: Potential, start: Mode, known: Mode, wanted: Array) -> Mode:
    """Go from ``start``, whose energy is not yet known, to the nearest mode. Each turn takes one gradient.

    The mode has no mass if it is not ``wanted``, or is among the ``known`` ones.
    """
    size = len(start.scale)
    best = known.point.energy.min()

    def turn(search: _Search) -> _Search:
        mode, first = search.mode, search.turns == 0
        probing, slope = search.probes > 0, mode.point.gradient @ mode.scale
        newton = -search.reach * slope / jnp.maximum(1, jnp.abs(mode.scale @ slope).max())
        step = stored(jnp.where(probing, _PROBE * (jnp.arange(size) == size - search.probes), newton))
        position = stored(mode.point.position + mode.scale @ step)
        energy, gradient = potential(position)
        defined = jnp.isfinite(energy) & jnp.isfinite(stored(gradient)).all()
        better = defined & ~probing & (energy < mode.point.energy)
        learnt = _with_curvature(mode, step, gradient @ mode.scale - slope)
        learns = defined & (probing | better) & ~first & jnp.isfinite(learnt.log_volume)
        point = select(better, Point(position, gradient, energy), mode.point)
        mode = select(learns, learnt, mode)._replace(point=point)

        reach = jnp.where(better | probing, jnp.minimum(3 * search.reach, 1), search.reach / 3)
        slope = point.gradient @ mode.scale
        stopped = ~first & ((slope @ slope < _ARRIVED) | (reach < 1e-3))
        # Only a curvature that was measured here can confirm a mode.
        confirmed = stopped & (search.probes == 1)
        again = stopped & ~probing
        dropped = (
            _on_slope(known, point) | (again & (point.energy > best + _HOPELESS)) | jnp.isinf(point.energy)
        )
        spent = (search.probes == 1) & (search.checks >= 3) | (search.turns >= 100 + 10 * size)
        mode = mode._replace(log_volume=jnp.where(dropped, -jnp.inf, mode.log_volume))
        return _Search(
            mode=mode,
            reach=jnp.where(again, 1, reach),
            probes=jnp.where(again | (first & jnp.isinf(best)), size, jnp.maximum(search.probes - 1, 0)),
            checks=search.checks + again,
            turns=search.turns + 1,
            done=confirmed | dropped | spent,
        )

    none = jnp.zeros((), jnp.int32)
    start = start._replace(log_volume=jnp.where(wanted, start.log_volume, -jnp.inf))
    found = lax.while_loop(
        lambda search: ~search.done, turn, _Search(start, jnp.ones(()), none, none, none, ~wanted)
    )
    return found.mode


def find_modes(
    potential: Potential, start_at: Callable[[Array], Array], choices: Array, width: Array
) -> Mode:
    """Return the modes, stacked, that are reached from one start after another.

    ``start_at`` makes a position from one of each row of ``choices``. The first start takes each row's
    first. Then each row's others are tried, and the one that leads to the most mass is kept. ``width`` is
    about the posterior's sd.
    """
    rows, columns = choices.shape
    tried = [(0, 0), *((row, column) for row in range(rows) for column in range(1, columns))]

    def next_start(state: tuple[Mode, Array], turn: tuple[Array, Array]) -> tuple[tuple[Mode, Array], None]:
        (known, kept), (index, (row, column)) = state, turn
        best = jax.tree.map(lambda x: x[known.log_mass.argmax()], known)
        chosen = kept.at[row].set(choices[row, column])
        position = start_at(chosen)
        start = Mode(Point(position, jnp.zeros_like(position), jnp.full((), jnp.inf, float)), *best[1:])
        mode = _descend(potential, start, known, ~jnp.isnan(chosen[row]))
        known = jax.tree.map(lambda table, new: table.at[index].set(new), known, mode)
        return (known, jnp.where(mode.log_mass > best.log_mass, chosen, kept)), None

    size = len(jax.eval_shape(start_at, choices[:, 0]))
    nowhere = Point(jnp.full(size, jnp.nan, float), jnp.zeros(size), jnp.full((), jnp.inf, float))
    none = Mode(nowhere, width * jnp.eye(size), jnp.eye(size) / width, size * jnp.log(width))
    known = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(tried), *x.shape)), none)
    return lax.scan(next_start, (known, choices[:, 0]), (jnp.arange(len(tried)), jnp.array(tried)))[0][0]


def share_out(modes: Mode, chains: int) -> Mode:
    """Deal the modes that hold real mass to the chains, best first, so that R-hat shows any rivals."""
    mass, index = modes.log_mass, jnp.arange(len(modes.scale))
    ahead = (mass[None] > mass[:, None]) | ((mass[None] == mass[:, None]) & (index[None] < index[:, None]))
    repeated = ((jax.vmap(_distances, (None, 0))(modes, modes.point.position) <= 1) & ahead).any(1)
    real = ~repeated & (mass >= mass.max() - _LEAST_MASS)
    rank = jnp.where(real, (ahead & real[None]).sum(1), -1)
    dealt = (rank[None] == (jnp.arange(chains) % real.sum())[:, None]).argmax(1)
    return jax.tree.map(lambda x: x[dealt], modes)
