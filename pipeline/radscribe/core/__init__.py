"""Params, artifact paths, table schemas, errors and progress, which every other package uses."""
