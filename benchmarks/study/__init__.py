"""The study of both papers' claims, which writes docs/results.md."""
