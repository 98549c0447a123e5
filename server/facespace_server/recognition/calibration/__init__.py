"""From strangers' distances to a threshold. docs/recognition.md states the formulas."""

from facespace_server.recognition.calibration.threshold import Calibration

__all__ = ["Calibration"]
