"""The registry of descriptors, which turn samples into the numbers that a projection is fitted on.

The command line reads it at every start, so it names each class and imports it only on use.
"""

from dataclasses import dataclass
from pkgutil import resolve_name

lazy from facespace_server.recognition.descriptors.base import Descriptor


@dataclass(frozen=True)
class DescriptorSpec:
    class_path: str  # "module:Class"
    # It gives the sample's own values in their own shape, where the others give a vector. So it
    # also takes tensors and colour, suits 2dpca and bdpca, and its basis can be drawn.
    is_raw: bool = False
    # It runs the embedder, so a model records which one, and the default metric is the cosine.
    needs_embedder: bool = False

    def load(self) -> type[Descriptor]:
        loaded: type[Descriptor] = resolve_name(self.class_path)
        return loaded


DESCRIPTORS = {
    "pixels": DescriptorSpec(f"{__name__}.base:Pixels", is_raw=True),
    "texture": DescriptorSpec(f"{__name__}.faces:Texture"),
    "network": DescriptorSpec(f"{__name__}.faces:Embedding", needs_embedder=True),
    "fused": DescriptorSpec(f"{__name__}.faces:Fused", needs_embedder=True),
}

# For tensors, and for a classic method whose recipe names no descriptor.
DEFAULT_DESCRIPTOR = "pixels"
# What `auto` tries on faces, in order of preference.
AUTO_DESCRIPTORS = ("fused", "network", "texture")
