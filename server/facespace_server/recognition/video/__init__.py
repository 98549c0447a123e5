"""From one camera's frames to visits. docs/video.md describes the method."""

from facespace_server.recognition.video.visit import OpenVisit, Search
from facespace_server.recognition.video.watcher import Watcher

__all__ = ["OpenVisit", "Search", "Watcher"]
