"""Backbones, the encoder, the generators and the scorer, and their folders on disk."""
