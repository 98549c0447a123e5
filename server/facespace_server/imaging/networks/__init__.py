"""The face detectors and the embedder, and the folder that they are loaded from."""

from facespace_server.imaging.networks.folder import Networks

__all__ = ["Networks"]
