"""MedCLIP and MedCLIPScore (REMOTE, section 2.3)."""
