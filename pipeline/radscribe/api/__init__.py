"""A delivered model folder in a user's hands."""
