"""Modes, NUTS and convergence, for any NumPyro program."""
