"""`facespace evaluate`: its options, its input and its results."""
