"""Results as people read them. Works on tables and arrays, and knows nothing of the models.

Names load on first use. The plots import Matplotlib, so call them as ``report.plot_coverage``.
"""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from amrjax.lazy import exports

_NAMES = {
    "estimates": ["Context"],
    "notes": ["Decimal", "DrugCode", "Note", "Notes", "note"],
    "labels": ["in_words"],
    "html.coverage": ["antibiogram_section", "coverage_section"],
    "html.document": ["Section", "render_report"],
    "html.mixture": ["screen_section"],
    "plots.coverage": ["plot_comparison", "plot_coverage", "plot_density", "plot_overview"],
    "plots.fit": ["plot_cells", "plot_mics", "plot_patterns", "plot_traces"],
    "plots.grid": ["plot_antibiogram"],
    "plots.pathogens": ["plot_pathogens", "plot_uncovered"],
    "plots.screen": ["plot_pairs", "plot_trends"],
    "tables.printing": ["Page", "Printable", "Printed"],
    "tables.saving": ["PLOT_SUFFIXES", "TABLE_SUFFIXES", "check_path", "save_table", "table_bytes"],
    "tables.text_table": ["TextTable", "format_antibiogram", "format_coverage"],
}
__all__, __getattr__ = exports(__name__, _NAMES)

if TYPE_CHECKING:  # the classes that others build, subclass and annotate with
    from amrjax.report.estimates import Context
    from amrjax.report.html.document import Section
    from amrjax.report.notes import Decimal, DrugCode, Note, Notes, note
    from amrjax.report.tables.printing import Page, Printable, Printed
    from amrjax.report.tables.text_table import TextTable
