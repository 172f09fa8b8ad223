"""A whole model: encoder and generator together, on disk, and in a user's hands."""
