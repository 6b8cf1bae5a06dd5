"""`amrjax wisca` and `amrjax antibiogram`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import amrjax
from amrjax.cli.inputs import (
    Isolates,
    Output,
    PlotFile,
    Stratum,
    check_outputs,
    deliver,
    only_with,
    pop_options,
)
from amrjax.coverage.options import PLOTS, ComparisonOptions, PosteriorOptions, WiscaOptions
from amrjax.errors import InputError
from amrjax.options import choice

Regimens = Annotated[
    list[str] | None,
    Option("--regimen", "-r", help='A drug, or a combination such as "AMC + CIP". Repeatable.'),
]
Wide = Annotated[bool, Option("--format", help="Give the wide table for a guideline.")]
LanguageName = Annotated[
    str | None, Option(help="The language of the wide table and the plot. Implies --format.")
]


def wisca(
    source: Isolates,
    regimens: Regimens = None,
    output: Output = None,
    wide: Wide = False,
    language: LanguageName = None,
    plot: PlotFile = None,
    plot_kind: Annotated[
        str, Option(help="coverage, overview, density, pathogens or uncovered.")
    ] = "coverage",
    stratum: Stratum = None,
    pathogens: Annotated[Path | None, Option(help="Also save the table by pathogen.")] = None,
    compare: Annotated[
        tuple[str, str] | None,
        Option(metavar="FIRST SECOND", help="Give the first's coverage less the second's."),
    ] = None,
    target: Annotated[float | None, Option(help="Add the probability of reaching this coverage.")] = None,
    counts: Annotated[
        bool, Option("--counts", help="FILE holds counts, and names its own regimens.")
    ] = False,
    **options: Any,
) -> None:
    """Estimate the chance that each empirical regimen covers an infection."""
    comparison_options = pop_options(options, ComparisonOptions)
    check_outputs(source, [output, pathogens], plot, prior=options["prior"])
    choice("--plot-kind", plot_kind, PLOTS)
    # Beside a plot, --language may be meant for the plot alone.
    if sum([wide or bool(language and not plot), compare is not None, target is not None]) > 1:
        raise InputError("--format (or --language), --compare and --target each give a table. Choose one.")
    wide, language = _layout(wide, language)
    of_plot = {"--plot-kind": plot_kind != "coverage", "--stratum": stratum}
    only_with("a --plot of coverage", plot and not compare, of_plot)
    if not counts:
        cover = amrjax.wisca(source.isolates(), regimens or list(compare or ()), **options)
    else:
        for_counts = pop_options(options, PosteriorOptions)
        changed = [
            option
            for option in WiscaOptions.declared()
            if options.get(option.name, option.default) != option.default
        ]
        if regimens or changed or source != Isolates(source.file):
            raise InputError("--counts takes no --regimen, and no option that reads or chooses isolates.")
        cover = amrjax.wisca_from_counts(source.file, **for_counts)

    if pathogens is not None:
        amrjax.save_table(cover.pathogens, pathogens)
    if compare is not None:
        table = cover.compare(*compare, **comparison_options)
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
    source: Isolates,
    regimens: Regimens = None,
    output: Output = None,
    wide: Wide = False,
    language: LanguageName = None,
    plot: PlotFile = None,
    **options: Any,
) -> None:
    """Tabulate susceptibility by organism."""
    check_outputs(source, [output], plot)
    wide, language = _layout(wide, language)
    result = amrjax.antibiogram(source.isolates(), regimens or [], **options)
    table = result.format(language=language) if wide else result.table
    deliver(table if wide else result, table, output, plot, lambda: result.plot(language=language))


def _layout(wide: bool, language: str | None) -> tuple[bool, str]:
    amrjax.reference.find_language(language or "en")
    return wide or language is not None, language or "en"
