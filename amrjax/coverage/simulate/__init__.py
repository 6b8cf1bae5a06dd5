"""Draws of coverage for many strata at once, and their summaries."""
