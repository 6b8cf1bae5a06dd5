"""`amrjax wisca` and `amrjax antibiogram`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import amrjax
from amrjax.cli.inputs import By, Device, Output, Plot, Progress, Seed, Source, deliver, only_with, prepare
from amrjax.errors import InputError

Regimens = Annotated[
    list[str] | None,
    Option("--regimen", "-r", help='A drug, or a combination such as "AMC + CIP". Repeatable.'),
]
Method = Annotated[str, Option(help="calibrated, or published as in R's AMR package.")]
Mass = Annotated[float, Option(help="The probability that the interval holds.")]
Side = Annotated[str, Option(help="two-sided, left (a lower bound) or right (an upper bound).")]
CombineSI = Annotated[bool, Option(help="Count I and SDD as covered.")]
OnlyAllTested = Annotated[
    bool, Option("--only-all-tested", help="Count only isolates tested for every agent.")
]
Wide = Annotated[bool, Option("--format", help="Give the wide table for a guideline.")]
Language = Annotated[
    str | None, Option(help="The language of the wide table and the plot. Implies --format.")
]


def wisca(
    source: Source,
    regimen: Regimens = None,
    by: By = None,
    output: Output = None,
    wide: Wide = False,
    language: Language = None,
    plot: Plot = None,
    plot_kind: Annotated[
        str, Option(help="coverage, overview, density, pathogens or uncovered.")
    ] = "coverage",
    stratum: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Plot this stratum. Repeatable.")
    ] = None,
    pathogens: Annotated[Path | None, Option(help="Also save the table by pathogen.")] = None,
    compare: Annotated[
        tuple[str, str] | None,
        Option(metavar="FIRST SECOND", help="Give the first's coverage less the second's."),
    ] = None,
    margin: Annotated[float, Option(help="The non-inferiority margin of --compare.")] = 0.05,
    target: Annotated[float | None, Option(help="Add the probability of reaching this coverage.")] = None,
    pool: Annotated[bool, Option("--pool", help="Let strata borrow from one another.")] = False,
    prior: Annotated[Path | None, Option(help="A table of counts to use as a prior.")] = None,
    prior_weight: Annotated[float, Option(help="What one isolate of the prior is worth.")] = 1.0,
    counts: Annotated[
        bool, Option("--counts", help="FILE holds counts, and names its own regimens.")
    ] = False,
    method: Method = "calibrated",
    simulations: Annotated[int, Option(help="Draws behind each interval.")] = 1000,
    conf_interval: Mass = 0.95,
    interval_side: Side = "two-sided",
    combine_si: CombineSI = True,
    only_all_tested: OnlyAllTested = False,
    seed: Seed = 0,
    device: Device = None,
    progress: Progress = True,
) -> None:
    """Estimate the chance that each empirical regimen covers an infection."""
    from amrjax.coverage.result import PLOTS
    from amrjax.options import choice

    prepare(source, [output, pathogens], plot, prior=prior)
    choice("--plot-kind", plot_kind, PLOTS)
    # Beside a plot, --language may be meant for the plot alone.
    if sum([wide or bool(language and not plot), compare is not None, target is not None]) > 1:
        raise InputError("--format (or --language), --compare and --target each give a table. Choose one.")
    wide, language = _layout(wide, language)
    of_plot = {"--plot-kind": plot_kind != "coverage", "--stratum": stratum}
    only_with("a --plot of coverage", plot and not compare, of_plot)
    only_with("--compare", compare, {"--margin": margin != 0.05})
    only_with("--prior", prior, {"--prior-weight": prior_weight != 1})
    options: dict[str, Any] = {
        "by": by or None,
        "method": method,
        "simulations": simulations,
        "conf_interval": conf_interval,
        "interval_side": interval_side,
        "combine_si": combine_si,
        "pool": pool,
        "prior": prior,
        "prior_weight": prior_weight,
        "seed": seed,
        "device": device,
        "progress": progress,
    }
    if not counts:
        regimens = regimen or list(compare or ())
        cover = amrjax.wisca(source.isolates(), regimens, only_all_tested=only_all_tested, **options)
    elif regimen or only_all_tested or source != Source(source.file):
        raise InputError("--counts takes no --regimen, and no option that reads or chooses isolates.")
    else:
        cover = amrjax.wisca_from_counts(source.file, **options)

    if pathogens is not None:
        amrjax.save_table(cover.pathogens, pathogens)
    if compare is not None:
        table = cover.compare(*compare, margin=margin)
        return deliver(table.printed(), table, output, plot, lambda: table.plot(language=language))
    shown, table = cover, cover.table
    if target is not None:
        table = cover.reaching(target)
        shown = cover.printed(table)
    elif wide:
        shown = table = cover.format(language=language)
    return deliver(
        shown, table, output, plot, lambda: cover.plot(plot_kind, strata=stratum or None, language=language)
    )


def antibiogram(
    source: Source,
    regimen: Regimens = None,
    by: By = None,
    output: Output = None,
    wide: Wide = False,
    language: Language = None,
    plot: Plot = None,
    minimum: Annotated[int, Option(help="The fewest tested isolates that get an estimate.")] = 30,
    method: Method = "calibrated",
    conf_interval: Mass = 0.95,
    interval_side: Side = "two-sided",
    combine_si: CombineSI = True,
    only_all_tested: OnlyAllTested = False,
) -> None:
    """Tabulate susceptibility by organism."""
    prepare(source, [output], plot)
    wide, language = _layout(wide, language)
    result = amrjax.antibiogram(
        source.isolates(),
        regimen or [],
        by=by or None,
        minimum=minimum,
        method=method,
        conf_interval=conf_interval,
        interval_side=interval_side,
        combine_si=combine_si,
        only_all_tested=only_all_tested,
    )
    table = result.format(language=language) if wide else result.table
    deliver(table if wide else result, table, output, plot, lambda: result.plot(language=language))


def _layout(wide: bool, language: str | None) -> tuple[bool, str]:
    amrjax.reference.find_language(language or "en")
    return wide or language is not None, language or "en"
