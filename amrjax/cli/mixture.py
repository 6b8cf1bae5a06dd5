"""`amrjax mdr` and `amrjax screen`."""

from amrjax.cli.inputs import Source


def mdr(source: Source) -> None:
    """Estimate how two drugs fail together, from their MICs."""


def screen(source: Source) -> None:
    """Fit every pair of drugs."""
