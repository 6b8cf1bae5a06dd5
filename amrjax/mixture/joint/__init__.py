"""The mixture for three drugs or more: its likelihood, its priors and its NumPyro program."""
