"""Every program that an accelerator runs, with the shapes of its arguments, to compile without running."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

import amrjax
from amrjax.coverage.posterior import propagation
from amrjax.coverage.simulate import blocks, kernels, simulation
from amrjax.coverage.simulate.beta import BLOCK
from amrjax.mixture.drug_set import DrugSet, readings_of
from amrjax.mixture.inference import nuts, programs
from amrjax.mixture.inference.cohort import stacked
from amrjax.mixture.inference.placement import Placement
from amrjax.mixture.inference.programs import Design, Orders
from benchmarks.joint_truths import random_truth

Shape = jax.ShapeDtypeStruct


class Program(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: tuple


def _batch_of(size: int, shapes: Any) -> Any:
    return jax.tree.map(lambda x: Shape((size, *x.shape[1:]), jax.dtypes.canonicalize_dtype(x.dtype)), shapes)


def mixture(drugs: int, where: Placement, priors: Any = "default") -> Iterator[Program]:
    """Yield the programs of a screen of simulated fits with four chains, at the present precision."""
    truth = random_truth(drugs, "linked", 0)
    one = DrugSet.from_readings(*readings_of(amrjax.read(truth.isolates(200, 0)), truth.drugs))
    design = Design(one.structure, priors == "paper", jax.config.jax_enable_x64, chains=4, room=1024)
    data = _batch_of(where.fits, stacked([programs.fit_data(one, priors, one.cells.size, 12, "gpu")], 1))
    start = partial(programs.start, design)
    yield Program("start", start, (_batch_of(where.batch, data),))

    lanes = _batch_of(4 * where.fits, jax.eval_shape(start, _batch_of(1, data)))
    index, number = _batch_of(where.lanes, (np.zeros(1, np.int32), np.zeros(1)))
    orders = Orders(
        index, nuts.Plan(Shape((where.lanes, 2), np.uint32), index, number, number), index, index, index
    )
    some = _batch_of(where.lanes, lanes)
    yield Program("take", programs.take, (lanes, index))
    yield Program("advance", partial(programs.advance, design), (data, orders, some, Shape((), np.int32)))
    yield Program("put", programs.put, (lanes, index, some))

    fits = _batch_of(where.reported, index)
    summarise = Program(
        "summarise", partial(programs.summarise, design, design.room, False), (data, lanes.draws, fits, fits)
    )
    yield summarise
    yield Program(
        "check",
        programs.check,
        (data.grids, fits, jax.eval_shape(summarise.function, *summarise.arguments)[2]),
    )


def wisca() -> Iterator[Program]:
    """Yield the widest step of 10 regimens and 1,000 draws, what follows it, and pooling's grids."""
    rows, floats = blocks._ACCELERATOR_STEPS[-1] // (BLOCK * 11 * 1000), partial(Shape, dtype=np.float32)
    shapes = (
        Shape((rows, 2), np.uint32),
        floats((rows, BLOCK)),
        [floats((rows, BLOCK, 10))] * 2,
        Shape((10,), np.uint32),
    )
    yield Program("step", partial(kernels._step, kernels.wisca_model, 1000), shapes)
    yield Program(
        "compare", partial(kernels._step, kernels.difference_model, 1000), (*shapes[:2], shapes[2][:1] * 3)
    )
    sums = floats((rows, 10, 1000)), floats((rows, 1, 1000))
    yield Program("add", blocks._with_spans, (sums, sums, Shape((blocks._SPANS_AT_ONCE, 3), np.int32)))
    yield Program("divide", blocks._ratio, sums)
    yield Program("quantiles", simulation._bisect, (sums[0], Shape((4,), np.int32)))
    yield Program("share", simulation._count, (sums[0], floats(()), floats(())))
    counts, grid = floats((1024, 12)), floats((81,))
    for name, model, arguments, sds in (
        ("pool the mix", propagation.marginal_mix_model, (counts,), ["mix_sd"]),
        (
            "pool the rates",
            propagation.marginal_susceptibility_model,
            (counts, counts, floats((12,))),
            ["stratum_sd", "pathogen_sd"],
        ),
    ):
        yield Program(
            name, partial(propagation._on_grid, model, at_once=True), (arguments, dict.fromkeys(sds, grid))
        )
