"""The NumPyro program, its priors, and the coordinates that NUTS moves in."""
