"""From images to findings: members, their ensemble, its calibration and its decisions."""
