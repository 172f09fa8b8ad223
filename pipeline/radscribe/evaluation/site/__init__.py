"""A model at a site: its figures on that site's studies, their drift, and recalibration."""
