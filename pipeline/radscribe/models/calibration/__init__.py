"""One calibration, for training and for a site: probabilities, and what a draft may claim."""
