"""How good a set of drafts is, and how good it would look without reading the images."""
