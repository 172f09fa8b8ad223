"""A delivered model at a hospital: validate, calibrate, watch, serve and DICOM reports."""
