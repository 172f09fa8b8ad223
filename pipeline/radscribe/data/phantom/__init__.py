"""A synthetic data set of drawn chests and written reports, whose truth is known."""
