"""Partial pooling across strata."""
