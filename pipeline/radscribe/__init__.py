"""Draft chest X-ray reports. Only the names exported here are public."""

__version__ = "0.1.0"
