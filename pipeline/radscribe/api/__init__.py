"""The Python interface to a delivered model."""
