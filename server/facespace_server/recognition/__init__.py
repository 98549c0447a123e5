"""From samples to decisions: descriptors, training, calibration and search."""
