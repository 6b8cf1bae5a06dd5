"""`amrjax mdr` and `amrjax screen`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import amrjax
from amrjax.cli.inputs import Isolates, Output, PlotFile, Stratum, check_outputs, deliver, pop_options
from amrjax.cli.messages import say
from amrjax.errors import InputError
from amrjax.mixture.options import FIT_PLOTS, SCREEN_PLOTS, ChangeOptions, FitOptions, ScreenOptions
from amrjax.options import choice


def mdr(
    source: Isolates,
    drugs: Annotated[list[str], Argument(help="Two to five drugs with MICs.")],
    by: Annotated[list[str] | None, Option(help="Fit each stratum of this column. Repeatable.")] = None,
    output: Output = None,
    plot: PlotFile = None,
    plot_kind: Annotated[
        str | None, Option(help="mics, cells, traces or patterns. With --by, the plot is a heatmap.")
    ] = None,
    **options: Any,
) -> None:
    """Estimate how two to five drugs fail together, from their MICs."""
    check_outputs(source, [output], plot)
    joint = len(FitOptions(drugs=drugs, **options).drugs) > 2
    if by:
        kind = choice("--plot-kind", plot_kind or "pairs", ["pairs"])
        result = amrjax.screen_mdr(source.isolates(), drugs, by=by, joint=joint, **options)
    else:
        kinds = [kind for kind in FIT_PLOTS if joint or kind != "patterns"]
        kind = choice("--plot-kind", plot_kind or ("patterns" if joint else "mics"), kinds)
        result = amrjax.fit_mdr(source.isolates(), drugs, **options)
    deliver(result, result.table, output, plot, lambda: result.plot(kind))


def screen(
    source: Isolates,
    drugs: Annotated[list[str] | None, Argument(help="By default, every drug with MICs.")] = None,
    periods: Annotated[
        str | None, Option(metavar="COLUMN", help="Cut periods from these dates or years, and find changes.")
    ] = None,
    years: Annotated[int | None, Option(help="The length of the periods.")] = None,
    start: Annotated[
        list[int] | None, Option(metavar="YEAR", help="Start a period in this year. Repeatable.")
    ] = None,
    output: Output = None,
    changes: Annotated[Path | None, Option(help="Save the table of changes between periods.")] = None,
    plot: PlotFile = None,
    plot_kind: Annotated[str, Option(help="pairs, or trends with --periods.")] = "pairs",
    parameter: Annotated[str | None, Option(help="What trends shows: rho, phi, joint_upper or mdr.")] = None,
    stratum: Stratum = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say how many fits would run, and stop.")] = False,
    **options: Any,
) -> None:
    """Fit every pair of drugs for each organism and stratum, and raise alerts on changes."""
    from amrjax.mixture.estimands import OF_ALL, OF_PAIR
    from amrjax.mixture.screening import prepare
    from amrjax.runtime.units import complete

    check_outputs(source, [output, changes], plot)
    kind = choice("--plot-kind", plot_kind, SCREEN_PLOTS)
    change_options = ChangeOptions(**pop_options(options, ChangeOptions))
    if parameter is not None:
        choice("--parameter", parameter, OF_ALL if options["joint"] else OF_PAIR)
    if periods is None and (years is not None or start or changes or kind == "trends"):
        raise InputError("--years, --start, --changes and trends need --periods COLUMN.")
    table = source.isolates()
    if periods is not None:
        table = amrjax.add_periods(table, periods, years=years, starts=start or None)
        options["by"] = list(dict.fromkeys([*(options["by"] or ()), "period"]))
    checked = ScreenOptions(drugs=drugs or None, **options)
    prepared = prepare(table, checked)
    if dry_run:
        say(f"{prepared.describe()}\nThis was a dry run: nothing was fitted or written.")
        return
    say(prepared.describe(), err=True)
    result = complete(prepared, checked)
    by_period = None if periods is None else result.changes(**vars(change_options))
    if changes is not None:
        amrjax.save_table(by_period, changes)
    draw = partial(result.plot, kind, strata=stratum or None, parameter=parameter)
    deliver(result, result.table, output, plot, draw)
    if by_period is not None:
        say("\n" + _alerts(by_period, change_options.fdr))


def _alerts(changes: Any, fdr: float) -> str:
    from amrjax.mixture.results.screen import spelled
    from amrjax.report import Page

    alerts = changes[changes["alert"]]
    title = f"Alerts: {len(alerts):,} of {len(changes):,} changes, at a false discovery rate of {fdr:g}"
    shown = alerts.loc[:, :"parameter"].assign(
        before=alerts["before"].round(3),
        change=spelled(alerts["difference"], alerts["lower"], alerts["upper"]),
    )
    return Page(title, shown, alerts["note"].tolist(), [], len(shown)).text() if len(shown) else title
