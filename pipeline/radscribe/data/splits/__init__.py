"""Who is in training, validation, test and the pool, and whose report may be seen."""
