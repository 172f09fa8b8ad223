"""The study of both papers' claims, whose records become docs/results.md."""
