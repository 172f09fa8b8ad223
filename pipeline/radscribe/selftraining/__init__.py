"""REMOTE's loop: teach, generate, score, threshold, and again while validation improves."""
