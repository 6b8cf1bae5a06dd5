"""The command line. Nothing heavy is imported until a command runs."""

import typer

from amrjax.cli import batch, coverage, inputs, mixture

app = typer.Typer(
    help="Bayesian antimicrobial-resistance inference.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (coverage.wisca, coverage.antibiogram, mixture.mdr, mixture.screen, inputs.check):
    app.command()(inputs.command(_command))
app.command()(batch.run)
