"""A fit as four pure functions of a key and padded data, each compiled over a batch.

`start` finds the modes, `advance` runs the chains, `summarise` reports on them, and `check` predicts counts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from amrjax.mixture.cells import for_likelihood
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import headlines, pair_sites, row_draws, with_multidrug
from amrjax.mixture.inference import diagnostics, nuts, predictive
from amrjax.mixture.inference.modes import find_modes, share_out
from amrjax.mixture.inference.target import Target
from amrjax.mixture.model.priors import Priors, anchors
from amrjax.mixture.model.program import with_default_priors, with_paper_priors
from amrjax.mixture.model.starts import starting_values
from amrjax.mixture.multidrug import is_multidrug
from amrjax.mixture.structure import Structure
from amrjax.mixture.support import two_components
from amrjax.runtime import xla_cpu
from amrjax.runtime.chunks import pad
from amrjax.runtime.devices import repeatable
from amrjax.runtime.programs import jit, storable

_PAIR_SPLITS, _JOINT_SPLITS = 8, 4  # of each drug, that the search for modes starts from


@dataclass(frozen=True)
class Design:
    """What the programs are compiled for, besides the shapes of their arguments."""

    structure: Structure
    paper: bool  # its priors
    float64: bool
    chains: int
    room: int  # for each chain's draws


class FitData(NamedTuple):
    """All that the device holds of one fit's readings."""

    cells: Any
    anchor: Any  # see `anchors`
    priors: Priors  # the user's own
    counts: Any  # [cells]
    midpoints: Any  # [cells, drugs]
    splits: Any  # [drugs, splits]: see `Margin.splits`, then NaN
    multidrug: Any  # [classes]
    grids: predictive.Grid  # of each pair


def fit_data(data: DrugSet, priors: str | Priors, size: int, side: int, platform: str) -> FitData:
    """Pad to ``size`` cells, and to grids of that ``side``."""
    cells = data.cells
    splits = _JOINT_SPLITS if data.structure.joint else _PAIR_SPLITS
    grids = [predictive.on_grid(pair, side) for pair in data.pair_cells]
    return FitData(
        cells=for_likelihood(cells, size, platform),
        anchor=anchors(cells),
        priors=priors if isinstance(priors, Priors) else Priors(),
        counts=cells.padded_counts(size),
        midpoints=pad(cells.midpoints, size),
        splits=np.array([[*margin.splits, *[np.nan] * splits][:splits] for margin in cells.margins]),
        multidrug=is_multidrug(data.drug_classes).astype(float),
        grids=predictive.Grid(*map(np.array, zip(*grids, strict=True))),
    )


@storable
class Lane(NamedTuple):
    """A chain, and what it has drawn."""

    mode: nuts.Point  # where each attempt starts
    scale: Array  # a root of the covariance there
    attempt: Array
    chain: nuts.Chain
    draws: Array  # [room, 2 + dimensions]: whether it diverged, the chain's turns up to it, and its position


class Orders(NamedTuple):
    """What each lane is to do. It goes on past its ``goal`` while others in the batch have not met theirs."""

    fit: Any  # its index in the data
    plan: nuts.Plan
    attempt: Any  # a new one starts from the mode again
    thin: Any  # one iteration in so many is kept
    goal: Any  # iterations, with the warm-up


@storable
class Summary(NamedTuple):
    """What a fit's draws show."""

    estimates: Any  # [rows, diagnostics.COLUMNS]
    two_components: Any  # [drugs]: how probable that is
    divergences: Any
    turns: Any  # that the chains took for these draws


def _target(design: Design, data: FitData) -> Target:
    example = starting_values(data.counts, data.midpoints, data.splits[:, 0])
    if design.paper:
        return Target(with_paper_priors, (data.cells,), example)
    return Target(with_default_priors, (data.cells, data.anchor, data.priors), example)


def _mapped(function: Callable[..., Any], *batches: Any) -> Any:
    """As `vmap`, but a batch of one keeps its loops' plain conditions, and is faster to trace."""
    if len(jax.tree.leaves(batches)[0]) > 1:
        return jax.vmap(function)(*batches)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], batches)))


def take(batch: Any, index: Any) -> Any:
    return jax.tree.map(lambda x: x[index], batch)


def put(batch: Any, index: Array, part: Any) -> Any:
    return jax.tree.map(lambda whole, new: whole.at[index].set(new), batch, part)


def join(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts)


def start(design: Design, data: FitData) -> Lane:
    """Return every fit's lanes in turn, at its modes."""

    def one(data: FitData) -> Lane:
        target = _target(design, data)
        values_at = partial(starting_values, data.counts, data.midpoints)
        width = 2 / jnp.sqrt(data.counts.sum())
        modes = find_modes(
            target.potential, lambda splits: target.position(values_at(splits)), data.splits, width
        )
        modes = share_out(modes, design.chains)
        chains = jax.vmap(nuts.begin)(modes.point, modes.scale)
        draws = jnp.zeros((design.chains, design.room, 2 + modes.scale.shape[1]))
        return Lane(modes.point, modes.scale, chains.iteration, chains, draws)

    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), _mapped(one, data))


def _for_attempt(attempt: Array, lane: Lane) -> Lane:
    chain = nuts.select(attempt == lane.attempt, lane.chain, nuts.begin(lane.mode, lane.scale))
    return lane._replace(attempt=attempt, chain=chain)


def _round(design: Design, data: FitData, orders: Orders, lane: Lane) -> tuple[Lane, nuts.Turns]:
    before = lane.chain
    chain, turns = nuts.run_round(_target(design, data).potential, orders.plan, before)
    drawn = before.iteration + jnp.cumsum(turns.finished) - 1 - orders.plan.warmup
    kept = turns.finished & (drawn >= 0) & (drawn < design.room * orders.thin) & (drawn % orders.thin == 0)
    count = before.rounds * nuts.ROUND + jnp.arange(1, nuts.ROUND + 1)
    positions = chain.centre[None] + turns.position @ chain.scale.T
    rows = jnp.column_stack([turns.diverged.astype(float), count.astype(float), positions])
    # The other turns go to places beyond the room, each its own, and are dropped.
    slots = jnp.where(kept, drawn // orders.thin, design.room + jnp.arange(nuts.ROUND))
    draws = lane.draws.at[slots].set(rows, mode="drop", unique_indices=True)
    return lane._replace(chain=chain, draws=draws), turns


def advance(design: Design, data: FitData, orders: Orders, lanes: Lane, rounds: Array) -> Lane:
    """Run for so many ``rounds``, or until every lane has met its goal."""
    data, lanes = take(data, orders.fit), _mapped(_for_attempt, orders.attempt, lanes)

    def due(state: tuple[Lane, Array]) -> Array:
        return (state[0].chain.iteration < orders.goal).any() & (state[1] < rounds)

    def round_(state: tuple[Lane, Array]) -> tuple[Lane, Array]:
        lanes, turns = _mapped(partial(_round, design), data, orders, state[0])
        warming = (lanes.chain.iteration < orders.plan.warmup).any()
        chains = lax.cond(
            warming, lambda: _mapped(nuts.whiten, orders.plan, lanes.chain, turns), lambda: lanes.chain
        )
        return lanes._replace(chain=chains), state[1] + 1

    return lax.while_loop(due, round_, (lanes, jnp.zeros_like(rounds)))[0]


def summarise(
    design: Design, size: int, whole: bool, data: FitData, draws: Array, fits: Array, n: Array
) -> tuple[Summary, dict[str, Array], tuple[Array, ...]]:
    """Report on the first ``n`` draws of these ``fits``' chains, where ``n`` is at most ``size``.

    Also return the draws of all sites if ``whole``, or else those that a screen keeps, and some for `check`.
    """

    def one(data: FitData, draws: Array, n: Array) -> tuple[Summary, dict[str, Array], tuple[Array, ...]]:
        structure, counted = design.structure, (jnp.arange(size) < n)[None]
        sites = jax.vmap(_target(design, data).sites)(draws[..., 2:].reshape(-1, draws.shape[-1] - 2))
        sites = with_multidrug(jax.tree.map(xla_cpu.stored, sites), structure, data.multidrug)
        by_chain = jax.tree.map(lambda x: x.reshape(design.chains, size, *x.shape[1:]), sites)
        tested = data.counts @ ~jnp.isnan(data.midpoints)
        split = two_components(sites, tested).reshape(design.chains, size, -1)
        summary = Summary(
            estimates=diagnostics.summarise(xla_cpu.stored(jnp.stack(row_draws(by_chain, structure))), n),
            two_components=(split & counted[..., None]).sum((0, 1)) / (design.chains * n),
            divergences=jnp.where(counted, draws[..., 0], 0).sum(),
            turns=draws[:, n - 1, 1].sum(),
        )
        chosen = np.arange(predictive.DRAWS, dtype=np.int32)
        some = jax.tree.map(lambda x: x[chosen % design.chains, chosen * n // predictive.DRAWS], by_chain)
        by_pair = [pair_sites(some, structure, pair).values() for pair in structure.pairs]
        kept = (
            by_chain if whole else {name: by_chain[name].astype(jnp.float32) for name in headlines(structure)}
        )
        return summary, kept, tuple(map(jnp.stack, zip(*by_pair, strict=True)))

    by_fit = draws.reshape(-1, design.chains, *draws.shape[1:])[fits, :, :size]
    return _mapped(one, take(data, fits), by_fit, n)


def check(grids: predictive.Grid, fits: Array, draws: tuple[Array, ...]) -> tuple[Array, Array, Array]:
    """Predict the counts of each pair of these ``fits``, from the draws that `summarise` chose."""
    return _mapped(partial(_mapped, predictive.predict), take(grids, fits), draws)


@cache
def compiled(program: Callable[..., Any], platform: str, *static: Any) -> Any:
    """Return one of these programs for a kind of device, given its first arguments."""
    options = xla_cpu.small_kernels(platform) or repeatable(platform)
    return jit(
        partial(program, *static), compiler_options=options, donate_argnums=[0] if program is put else []
    )
