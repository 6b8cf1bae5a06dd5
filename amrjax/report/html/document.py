"""A run's report as one HTML file, which needs no network."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from amrjax.errors import counted
from amrjax.report.html.listings import Section
from amrjax.report.labels import in_words
from amrjax.terminal import visible

_MOST_LINES = 40  # of files, warnings or failures; run.json has them all


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("amrjax.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=counted, thousands="{:,}".format, visible=visible, in_words=in_words)
    return templates.get_template("report.html")


def render_report(record: Mapping[str, Any], sections: Sequence[tuple[Mapping[str, Any], Section]]) -> bytes:
    """Return the page for the content of ``run.json``, and each finished analysis's entry and section."""
    # Analyses of the same isolates share one account of them.
    accounts: dict[str, tuple[list[str], Mapping[str, Any]]] = {}
    for entry in record["analyses"]:
        if entry["isolates"] is not None:
            accounts.setdefault(repr(entry["steps"]), ([], entry))[0].append(entry["name"])
    page = _template().render(
        run=record,
        sections=sections,
        alerts=[(entry, section.alerts) for entry, section in sections if section.alerts is not None],
        failed=[entry["name"] for entry in record["analyses"] if entry["status"] != "complete"],
        accounts=list(accounts.values()),
        rows_read=sum(file["rows"] for file in record["inputs"]),
        most=_MOST_LINES,
    )
    return page.encode(errors="backslashreplace")
