"""Metrics, baselines, the audit, the review page and the model card."""
