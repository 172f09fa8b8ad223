"""Data sets as people have them, each mapped onto one table of studies."""
