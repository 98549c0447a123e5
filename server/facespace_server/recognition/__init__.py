"""From samples to decisions: descriptors, recipes, calibration, search and evaluation."""
