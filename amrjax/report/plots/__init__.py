"""Plots of result tables. They import Matplotlib, but never pyplot."""

MOST_STRATA = 8  # in the plots that show a stratum in detail
