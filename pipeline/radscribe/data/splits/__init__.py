"""The training, validation, test and pool splits, and the label budget."""
