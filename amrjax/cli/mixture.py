"""`amrjax mdr` and `amrjax screen`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import amrjax
from amrjax.cli.inputs import By, Output, Plot, Progress, Seed, Source, deliver, prepare
from amrjax.errors import InputError

Priors = Annotated[str, Option(help="default, or paper.")]
Chains = Annotated[int, Option(help="NUTS chains.")]
Warmup = Annotated[int, Option(help="Warm-up iterations of each chain.")]
Draws = Annotated[int, Option(help="Draws of each chain.")]
Device = Annotated[str | None, Option(help="cpu, gpu or gpu:1.")]
Precision = Annotated[str | None, Option(help="float64 or float32.")]


def mdr(
    source: Source,
    drugs: Annotated[list[str], Argument(help="Two to five drugs with MICs.")],
    by: By = None,
    output: Output = None,
    plot: Plot = None,
    plot_kind: Annotated[
        str | None, Option(help="mics, cells, traces or patterns. With --by, the plot is a heatmap.")
    ] = None,
    priors: Priors = "default",
    chains: Chains = 4,
    warmup: Warmup = 500,
    draws: Draws = 1000,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = None,
    progress: Progress = True,
) -> None:
    """Estimate how two to five drugs fail together, from their MICs."""
    from amrjax.mixture.options import FIT_PLOTS as PLOTS
    from amrjax.mixture.options import FitOptions
    from amrjax.options import choice

    prepare(source, [output], plot)
    joint = len(FitOptions(drugs=drugs).drugs) > 2
    kinds = ("pairs",) if by else PLOTS[::-1] if joint else PLOTS[:-1]
    kind = choice("--plot-kind", plot_kind or kinds[0], kinds)
    options = {"priors": priors, "chains": chains, "warmup": warmup, "draws": draws, "seed": seed}
    options |= {"device": device, "precision": precision, "progress": progress} | (
        {"by": by, "joint": joint} if by else {}
    )
    result = (amrjax.screen_mdr if by else amrjax.fit_mdr)(source.isolates(), drugs, **options)
    deliver(result, result.table, output, plot, lambda: result.plot(kind))


def screen(
    source: Source,
    drugs: Annotated[list[str] | None, Argument(help="By default, every drug with MICs.")] = None,
    by: By = None,
    periods: Annotated[
        str | None, Option(metavar="COLUMN", help="Cut periods from these dates or years, and find changes.")
    ] = None,
    years: Annotated[int | None, Option(help="The length of the periods.")] = None,
    start: Annotated[
        list[int] | None, Option(metavar="YEAR", help="Start a period in this year. Repeatable.")
    ] = None,
    fdr: Annotated[float, Option(help="The share of alerts that may be false.")] = 0.05,
    across_classes: Annotated[
        bool, Option("--across-classes", help="Leave out pairs of one drug class.")
    ] = False,
    joint: Annotated[bool, Option("--joint", help="Fit three to five drugs together.")] = False,
    output: Output = None,
    changes: Annotated[Path | None, Option(help="Save the table of changes between periods.")] = None,
    plot: Plot = None,
    plot_kind: Annotated[str, Option(help="pairs, or trends with --periods.")] = "pairs",
    parameter: Annotated[str | None, Option(help="What trends shows: rho, phi, joint_upper or mdr.")] = None,
    stratum: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Plot this stratum. Repeatable.")
    ] = None,
    priors: Priors = "default",
    chains: Chains = 4,
    warmup: Warmup = 200,
    draws: Annotated[int | None, Option(help="Draws of each chain: 400, or 1000 if joint.")] = None,
    seed: Seed = 0,
    device: Device = None,
    precision: Precision = None,
    batch: Annotated[int | None, Option(help="Fits that run together under vmap.")] = None,
    progress: Progress = True,
) -> None:
    """Fit every pair of drugs for each organism and stratum, and raise alerts on changes."""
    from amrjax.mixture.options import SCREEN_PLOTS as PLOTS
    from amrjax.mixture.results.record import parameters_of
    from amrjax.options import choice, proportion

    prepare(source, [output, changes], plot)
    kind, fdr = choice("--plot-kind", plot_kind, PLOTS), proportion("--fdr", fdr)
    if parameter is not None:
        choice("--parameter", parameter, parameters_of(2 + joint))
    if periods is None and (years is not None or start or changes or kind == "trends"):
        raise InputError("--years, --start, --changes and trends need --periods COLUMN.")
    table, by = source.isolates(), by or []
    if periods is not None:
        table, by = (
            amrjax.add_periods(table, periods, years=years, starts=start or None),
            list(dict.fromkeys([*by, "period"])),
        )
    options = {"priors": priors, "chains": chains, "warmup": warmup, "draws": draws, "seed": seed}
    options |= {
        "device": device,
        "precision": precision,
        "progress": progress,
        "batch": batch,
        "joint": joint,
    }
    result = amrjax.screen_mdr(table, drugs or None, by=by, across_classes=across_classes, **options)
    found = None if periods is None else result.changes(fdr=fdr)
    if changes is not None:
        amrjax.save_table(found, changes)
    deliver(
        result,
        result.table,
        output,
        plot,
        lambda: result.plot(kind, strata=stratum or None, parameter=parameter),
    )
    if found is not None:
        typer.echo("\n" + _alerts(found, fdr))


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
