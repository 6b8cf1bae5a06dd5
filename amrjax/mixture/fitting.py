"""`fit_mdr`: the mixture for one set of drugs in one species."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from amrjax.errors import InputError
from amrjax.isolates import read
from amrjax.mixture.cells import Boxes, Cells, for_likelihood
from amrjax.mixture.drug_set import DrugSet, readings_of, species_of
from amrjax.mixture.model.priors import Priors, anchors, default_priors, paper_priors
from amrjax.mixture.multidrug import observe
from amrjax.mixture.options import FitOptions, SamplingOptions
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.units import FitError, Fits, Task
from amrjax.options import takes
from amrjax.runtime.units import complete


@takes(FitOptions)
def fit_mdr(isolates: Any, drugs: Sequence[str], **options: Any) -> Fit:
    """Estimate how two to five drugs fail together, from their MICs in one species.

    One fit is a long chain of tiny steps, so it runs on the CPU unless another device is named.

    Parameters
    ----------
    isolates : DataFrame or path
        Anything that `read` takes.
    drugs : list of str
        Two drugs are fitted on the isolates that have both MICs. Three to five are fitted jointly on those
        that have any, which also estimates multidrug resistance.
    {options}

    Returns
    -------
    Fit

    Examples
    --------
    >>> import amrjax
    >>> fit = amrjax.fit_mdr(amrjax.example_mics(), ["AMP", "CHL"])
    >>> fit.status, fit.summary.loc[["rho", "phi"], "mean"].round(1).tolist()
    ('ok', [0.5, 0.7])
    """
    checked = FitOptions(drugs=drugs, **options)
    return complete(prepare(isolates, checked), checked)


@dataclass(frozen=True)
class PreparedFit:
    """One fit, before it is sampled."""

    units: Fits
    n_strata = 1

    def assemble(self, results: Sequence[Fit | FitError]) -> Fit:
        if isinstance(fit := results[0], FitError):
            raise fit.__cause__ or fit
        return fit


def prepare(isolates: Any, options: FitOptions) -> PreparedFit:
    """Count one species' readings of the drugs."""
    table = read(isolates)
    readings = readings_of(table, options.drugs)
    if len(species := species_of(table).value_counts().loc[lambda n: n > 0]) > 1:
        listed = ", ".join(f"{name} ({n:,})" for name, n in species.head(4).items())
        raise InputError(
            f"The table mixes {len(species)} species, led by {listed}. Their differences would pass for "
            f"co-resistance. Keep one, with isolates[isolates['organism'] == {species.index[0]!r}] "
            "(--organism), or fit each with screen_mdr (--by organism)."
        )
    data = DrugSet.from_readings(*readings)
    if data.structure.joint:
        data = replace(data, panel=observe(table, np.zeros(len(table), np.intp))[0])
    elif data.cells.n == 0:
        raise InputError(f"No isolate has an MIC for both {data.drugs[0]} and {data.drugs[1]}.")
    return PreparedFit(Fits([Task(data, ())], options.only(SamplingOptions)))


def model_arguments(
    isolates: Any, drugs: Sequence[str], *, priors: str | Priors = "default"
) -> tuple[Cells | Boxes, Priors]:
    """Return the arguments of `mdr_model`, for use with NumPyro's own tools.

    Examples
    --------
    >>> import amrjax
    >>> cells, priors = model_arguments(amrjax.example_mics(), ["AMP", "CHL"])
    >>> int(cells.counts.sum())
    1000
    """
    cells = prepare(isolates, FitOptions(drugs=drugs, priors=priors)).units.tasks[0].data.cells
    padded = for_likelihood(cells, cells.size, "cpu")
    if priors == "paper":
        return padded, paper_priors(cells.drugs)
    custom = priors if isinstance(priors, Priors) else Priors()
    return padded, default_priors(anchors(cells), custom)
