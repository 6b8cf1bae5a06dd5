"""Results as people read them. Works on tables and arrays, and knows nothing of the models."""

from amrjax.report.estimates import Context
from amrjax.report.numbers import difference_interval, percent_interval, probability
from amrjax.report.plots.antibiogram import plot_antibiogram
from amrjax.report.plots.canvas import MOST_STRATA
from amrjax.report.plots.comparison import plot_comparison
from amrjax.report.plots.coverage import plot_coverage, plot_density, plot_overview
from amrjax.report.plots.mics import plot_cells, plot_mics
from amrjax.report.plots.pairs import plot_pairs
from amrjax.report.plots.pathogens import plot_pathogens, plot_uncovered
from amrjax.report.plots.patterns import plot_patterns
from amrjax.report.plots.traces import plot_traces
from amrjax.report.plots.trends import plot_trends
from amrjax.report.saving import PLOT_SUFFIXES, TABLE_SUFFIXES, check_path, save_table
from amrjax.report.tables import format_antibiogram, format_coverage
from amrjax.report.text_table import TextTable

__all__ = [
    "MOST_STRATA",
    "PLOT_SUFFIXES",
    "TABLE_SUFFIXES",
    "Context",
    "TextTable",
    "check_path",
    "difference_interval",
    "format_antibiogram",
    "format_coverage",
    "percent_interval",
    "plot_antibiogram",
    "plot_cells",
    "plot_comparison",
    "plot_coverage",
    "plot_density",
    "plot_mics",
    "plot_overview",
    "plot_pairs",
    "plot_pathogens",
    "plot_patterns",
    "plot_traces",
    "plot_trends",
    "plot_uncovered",
    "probability",
    "save_table",
]
