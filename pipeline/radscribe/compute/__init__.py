"""Devices, processes and large arrays on disk. Nothing here knows of radiographs."""
