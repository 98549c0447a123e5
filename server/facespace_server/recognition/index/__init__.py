"""Exact nearest-subject search over a gallery's features."""

from facespace_server.recognition.index.index import Index
from facespace_server.recognition.index.segment import Hit, Rows

__all__ = ["Hit", "Index", "Rows"]
