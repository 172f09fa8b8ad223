"""Devices and processes, the one training loop, its checkpoints and its noise."""
