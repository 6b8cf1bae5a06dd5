"""The command line. Nothing heavy is imported until a command runs."""

import typer

from amrjax.cli import batch, coverage, mixture
from amrjax.cli.inputs import check, command
from amrjax.coverage.options import AntibiogramOptions, ComparisonOptions, WiscaOptions
from amrjax.mixture.options import ChangeOptions, FitOptions, ScreenOptions

app = typer.Typer(
    help="Bayesian antimicrobial-resistance inference.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(command(coverage.wisca, WiscaOptions, ComparisonOptions))
app.command()(command(coverage.antibiogram, AntibiogramOptions))
app.command()(command(mixture.mdr, FitOptions))
app.command()(command(mixture.screen, ScreenOptions, ChangeOptions))
app.command()(command(check))
app.command()(batch.run)
