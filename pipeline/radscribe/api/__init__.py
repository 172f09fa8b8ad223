"""The Python interface to a delivered model, its DICOM reports and its HTTP service."""
