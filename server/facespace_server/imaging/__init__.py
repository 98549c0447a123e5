"""From what a caller sent to a stored sample, and from a sample to a normalised face."""

from facespace import Box, Framing
from facespace_server.imaging.alignment import align
from facespace_server.imaging.capturing import capture, capture_all
from facespace_server.imaging.decoding import decode
from facespace_server.imaging.framing import check_layout, infer_layout
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.networks.embedder import Embedder
from facespace_server.imaging.pixels import to_grey
from facespace_server.imaging.samples import Capture, FaceSample, Layout, Source

__all__ = [
    "Box",
    "Capture",
    "Embedder",
    "FaceSample",
    "Framing",
    "Layout",
    "Networks",
    "Source",
    "align",
    "capture",
    "capture_all",
    "check_layout",
    "decode",
    "infer_layout",
    "to_grey",
]
