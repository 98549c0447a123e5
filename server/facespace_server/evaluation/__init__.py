"""Comparing recipes on labelled faces, by the service's own pipeline but with no server."""
