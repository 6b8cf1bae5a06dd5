"""The NumPyro program, its priors, and the likelihood of a pair of drugs."""
