"""The scorers, which give a pair its MedCLIPScore (REMOTE, section 2.3)."""
