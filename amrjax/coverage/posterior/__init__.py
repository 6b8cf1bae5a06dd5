"""From `Counts` to a `Posterior` of incidence and susceptibility."""
