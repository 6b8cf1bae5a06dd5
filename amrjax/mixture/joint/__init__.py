"""The mixture for three drugs or more: its likelihood and its priors."""
