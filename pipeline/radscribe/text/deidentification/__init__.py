"""Removes identifiers from reports before any model sees them."""
