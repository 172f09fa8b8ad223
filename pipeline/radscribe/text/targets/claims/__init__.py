"""Holds a draft to what a classifier head can check."""

from radscribe.text.targets.claims.coherence import contradict, contradicts, repeat, repeats
from radscribe.text.targets.claims.places import supported_form
from radscribe.text.targets.claims.support import unsupported_claims

__all__ = ["contradict", "contradicts", "repeat", "repeats", "supported_form", "unsupported_claims"]
