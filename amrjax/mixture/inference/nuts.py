"""NUTS as a flat loop: every turn is one leapfrog step, so that under `vmap` no chain waits for another.

A chain keeps its unfinished tree, and starts the next one in the turn that ends it (Dance and others, 2025).
The tree is Hoffman and Gelman's (2014), built a leaf at a time as by Phan and others (2019), with
Betancourt's (2017) multinomial choice of the draw. It lives in whitened coordinates, where the posterior is
near a standard normal.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from amrjax.mixture.inference.target import Potential
from amrjax.runtime.keys import as_key
from amrjax.runtime.programs import storable
from amrjax.runtime.xla_cpu import stored

ROUND = 32  # turns that draw their random numbers together, and between which the whitening is tuned
_DEEPEST = 8  # doublings of a tree; real panels need two or three
_SPANS = 2 ** np.arange(1, _DEEPEST, dtype=np.int32)  # leaves of the subtrees that are checked for a U-turn
_DIVERGENT = 1000.0  # an error in the energy
# Four long steps span half an orbit. Longer ones would land opposite the last draw, and mix the tails slowly.
_FIRST_STEP, _LONG_STEP, _LONGEST_STEP = 0.5, 0.7, 0.9
_GAIN, _DELAY = 4.0, 8.0  # of the corrections to the step size
_CURVATURE_DRAWS = 10.0  # what the curvature at the mode counts for in the whitening
_DISPERSION = 2.0  # of the first momentum, which carries a chain so many sds from its mode


@storable
class Point(NamedTuple):
    position: Array
    gradient: Array
    energy: Array


@storable
class End(NamedTuple):
    """An end of a tree. Its momentum points outwards."""

    position: Array
    gradient: Array
    momentum: Array


@storable
class Tree(NamedTuple):
    """A trajectory, to which a subtree as long as itself is being added at the ``growing`` end."""

    growing: End
    other: End
    draw: Point
    initial_energy: Array
    weight: Array
    subtree_weight: Array
    acceptance: Array  # summed over the leaves
    length: Array  # leaves before the subtree, and so also the subtree's when it is complete
    leaves: Array  # of the subtree so far


@storable
class Subtree(NamedTuple):
    """What the newest leaves have left. A subtree's first leaf replaces all of it."""

    draw: Point
    first_positions: Array  # [spans, dimensions]: where the latest run of leaves of each span began
    first_momenta: Array


@storable
class Chain(NamedTuple):
    """The model's unconstrained position is ``centre + scale @ position``."""

    centre: Array
    scale: Array
    step: Array
    tree: Tree
    subtree: Subtree
    iteration: Array
    rounds: Array


class Plan(NamedTuple):
    """What a chain is to do."""

    key: Any  # each round adds 1 to its second word
    warmup: Any  # iterations
    accept: Any  # the mean acceptance that the warm-up aims at
    pull: Any  # 1 if steps follow a standard normal's orbit, and 0 if they are straight


class Turns(NamedTuple):
    """What each turn of a round left. Only those that ``finished`` a tree hold a draw."""

    position: Array
    gradient: Array
    finished: Array
    diverged: Array


def select(condition: Array, chosen: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, other)


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(-1)


def _new_tree(point: Point, momentum: Array) -> Tree:
    forwards, backwards = (End(point.position, point.gradient, p) for p in (momentum, -momentum))
    energy, zero, none = point.energy + _dot(momentum, momentum) / 2, jnp.zeros(()), jnp.zeros((), jnp.int32)
    return Tree(
        forwards,
        backwards,
        point,
        energy,
        weight=zero + 1,
        subtree_weight=zero,
        acceptance=zero,
        length=none + 1,
        leaves=none,
    )


def begin(mode: Point, scale: Array) -> Chain:
    """Start at a mode, where ``scale`` is a root of the covariance. The first round gives it a momentum."""
    point = Point(jnp.zeros_like(mode.position), mode.gradient @ scale, mode.energy)
    firsts, none = jnp.zeros((len(_SPANS), len(scale))), jnp.zeros((), jnp.int32)
    tree, subtree = _new_tree(point, point.position), Subtree(point, firsts, firsts)
    return Chain(mode.position, scale, jnp.full((), _FIRST_STEP, float), tree, subtree, none, none)


def _leapfrog(potential: Potential, plan: Plan, chain: Chain) -> tuple[End, Array]:
    """Follow a standard normal's orbit, and kick by the rest of the gradient (Shahbaba and others, 2014)."""
    (position, gradient, momentum), half, pull = chain.tree.growing, chain.step / 2, plan.pull
    shrink = 1 / (1 + pull * half**2)
    cosine, sine = 2 * shrink - 1, 2 * half * shrink
    momentum = momentum - half * (gradient - pull * position)
    position, momentum = (
        stored(cosine * position + sine * momentum),
        cosine * momentum - pull * sine * position,
    )
    energy, gradient = potential(stored(chain.centre + _dot(chain.scale, position[None])))
    gradient = stored((stored(gradient)[:, None] * chain.scale).sum(0))
    return End(position, gradient, stored(momentum - half * (gradient - pull * position))), energy


def _turn(potential: Potential, plan: Plan, chain: Chain, noise: Array) -> tuple[Chain, Array]:
    """Add a leaf. Also return the fields of `Turns`, end to end."""
    tree, (for_leaf, for_subtree, for_direction), momentum = chain.tree, noise[:3], noise[3:]
    leaf, energy = _leapfrog(potential, plan, chain)
    error = energy + _dot(leaf.momentum, leaf.momentum) / 2 - tree.initial_energy
    diverged = ~(error < _DIVERGENT)  # NaN is a divergence too
    weight = stored(jnp.where(diverged, 0, jnp.exp(jnp.minimum(-error, 60))))
    subtree_weight, acceptance = tree.subtree_weight + weight, tree.acceptance + jnp.minimum(weight, 1)
    leaves, opens = tree.leaves + 1, (tree.leaves & (_SPANS - 1) == 0)[:, None]
    reached = Point(leaf.position, leaf.gradient, energy)
    subtree = Subtree(
        draw=select(for_leaf * subtree_weight < weight, reached, chain.subtree.draw),
        first_positions=jnp.where(opens, leaf.position[None], chain.subtree.first_positions),
        first_momenta=jnp.where(opens, leaf.momentum[None], chain.subtree.first_momenta),
    )

    # A subtree is thrown away if it turns back, or if any of the halves that it is made of does.
    travelled = leaf.position[None] - subtree.first_positions
    back = jnp.minimum(_dot(travelled, subtree.first_momenta), _dot(travelled, leaf.momentum[None])) < 0
    spoilt = stored(diverged | (back & (leaves & (_SPANS - 1) == 0)).any())
    joined = ~spoilt & (leaves == tree.length)
    draw = select(joined & (for_subtree * tree.weight < subtree_weight), subtree.draw, tree.draw)

    # Eight long steps would come round the whole orbit, and hide their U-turn.
    longest = jnp.where(chain.step > _LONG_STEP, 4, 2**_DEEPEST)
    across = leaf.position - tree.other.position
    turned = (_dot(across, leaf.momentum) < 0) | (_dot(across, tree.other.momentum) > 0)
    finished = stored(spoilt | (joined & (turned | (2 * tree.length >= longest))))

    reverses = joined & (for_direction < 0.5)
    grown = Tree(
        growing=select(reverses, tree.other, leaf),
        other=select(reverses, leaf, tree.other),
        draw=draw,
        initial_energy=tree.initial_energy,
        weight=tree.weight + jnp.where(joined, subtree_weight, 0),
        subtree_weight=jnp.where(joined, 0, subtree_weight),
        acceptance=acceptance,
        length=jnp.where(joined, 2 * tree.length, tree.length),
        leaves=jnp.where(joined, 0, leaves),
    )
    miss = acceptance / (tree.length - 1 + leaves).astype(float) - plan.accept
    # From half way, Robbins and Monro's corrections shrink, so the last step size needs no averaging.
    late = jnp.maximum(chain.iteration - plan.warmup // 2, 0).astype(float)
    tuned = chain.step * jnp.exp(miss * _GAIN / (late + _DELAY))
    chain = chain._replace(
        step=jnp.where(
            finished & (chain.iteration < plan.warmup), jnp.minimum(tuned, _LONGEST_STEP), chain.step
        ),
        tree=select(finished, _new_tree(draw, momentum), grown),
        subtree=subtree,
        iteration=chain.iteration + finished,
    )
    # One array is one write, and so one launch.
    return chain, jnp.concatenate(
        [draw.position, draw.gradient, jnp.stack([finished, diverged]).astype(float)]
    )


def run_round(potential: Potential, plan: Plan, chain: Chain) -> tuple[Chain, Turns]:
    """Take `ROUND` turns."""
    key = as_key(plan.key + jnp.stack([0, chain.rounds]).astype(jnp.uint32))
    noise = jax.random.uniform(key, (ROUND + 1, 3 + len(chain.centre)), jnp.float32, 2**-24, 1)
    normal = np.float32(2**0.5) * lax.erf_inv(2 * noise - 1)
    noise = jnp.where(np.arange(noise.shape[1])[None] < 3, noise, normal).astype(float)
    first = _new_tree(chain.tree.draw, _DISPERSION * noise[0, 3:])
    chain = chain._replace(tree=select(chain.rounds == 0, first, chain.tree))
    chain, rows = lax.scan(partial(_turn, potential, plan), chain, noise[1:])
    positions, gradients = jnp.split(rows[:, :-2], 2, axis=1)
    turns = Turns(positions, gradients, finished=rows[:, -2] > 0, diverged=rows[:, -1] > 0)
    return chain._replace(rounds=chain.rounds + 1), turns


def whiten(plan: Plan, chain: Chain, turns: Turns) -> Chain:
    """Learn from a round of the warm-up, by making the draws and their gradients equally spread.

    That minimises the Fisher divergence from a standard normal (Seyboldt and others, 2026). Under a normal
    posterior a whitened draw equals its gradient, so the estimate has no noise there and needs few draws.
    """
    used = (turns.finished & (chain.iteration < plan.warmup))[:, None]
    weight = _CURVATURE_DRAWS + chain.iteration.astype(float) / 2  # of all that came before, in draws
    positions, gradients = (jnp.where(used, x, 0) for x in (turns.position, turns.gradient))
    identity = jnp.eye(len(chain.centre))
    wider, narrower = (jnp.linalg.cholesky(identity + x.T @ x / (2 * weight)) for x in (positions, gradients))
    change = solve_triangular(narrower, wider.T, lower=True).T
    shift = positions.sum(0) / (weight + used.sum())
    undo = narrower.T @ solve_triangular(wider, identity, lower=True)

    def moved(point: Any) -> Any:
        return point._replace(position=undo @ (point.position - shift), gradient=point.gradient @ change)

    tree, (draw, first_positions, first_momenta) = chain.tree, chain.subtree
    whitened = chain._replace(
        centre=chain.centre + chain.scale @ shift,
        scale=chain.scale @ change,
        tree=tree._replace(growing=moved(tree.growing), other=moved(tree.other), draw=moved(tree.draw)),
        subtree=Subtree(moved(draw), (first_positions - shift[None]) @ undo.T, first_momenta),
    )
    return select(used.any() & jnp.isfinite(undo).all(), whitened, chain)
