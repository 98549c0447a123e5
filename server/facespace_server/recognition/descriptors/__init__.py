"""From stored samples to the numbers that a projection is fitted on."""

from facespace_server.recognition.descriptors.base import PULL, Descriptor, Pixels
from facespace_server.recognition.descriptors.faces import Embedding, FaceDescriptor, Fused, Texture

__all__ = ["DESCRIPTORS", "PULL", "Descriptor", "FaceDescriptor", "Pixels"]

DESCRIPTORS: dict[str, type[Descriptor]] = {
    kind.name: kind for kind in (Pixels, Texture, Embedding, Fused)
}
