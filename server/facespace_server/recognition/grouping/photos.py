"""Grouping the faces of a caller's photos. The caller holds the embeddings, so nothing is kept."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from facespace import EmbeddedFace
from facespace_server.imaging import Source, capture_all
from facespace_server.imaging.crops import encode_crop, is_large_enough_to_enrol
from facespace_server.recognition.grouping import linkage
from facespace_server.recognition.grouping.embeddings import EmbeddingCodec
from facespace_server.recognition.progress import Heartbeat


def embed(source: Source, codec: EmbeddingCodec, *, with_crops: bool) -> list[EmbeddedFace]:
    """Every face of a photo."""
    found = capture_all(source, codec.descriptor.layout, codec.networks)
    samples = [face.sample for face in found]
    qualities = codec.descriptor.quality(samples, codec.networks)
    faces = []
    for face, quality, embedding in zip(found, qualities, codec.encode(samples), strict=True):
        assert face.box
        assert quality
        has_crop = with_crops and quality.usable and is_large_enough_to_enrol(face.sample.box)
        crop = encode_crop(face.sample.pixels) if has_crop else None
        faces.append(EmbeddedFace(face.box, quality, embedding if quality.usable else b"", crop))
    return faces


def group(
    photos: Sequence[Sequence[bytes]], codec: EmbeddingCodec, heartbeat: Heartbeat
) -> list[int]:
    """For each face, the number of its group from 1 for the largest, or 0 if it is in none."""
    every = [(scene, each) for scene, photo in enumerate(photos) for each in photo]
    usable = [place for place, (_, embedding) in enumerate(every) if embedding]
    faces = codec.decode([every[place][1] for place in usable])
    appearances = [linkage.Appearance(every[place][0]) for place in usable]
    labels = np.full(len(every), -1)
    labels[usable] = linkage.group(faces, appearances, codec.strangers(faces.vectors), heartbeat)
    sizes = Counter(labels[labels >= 0].tolist()).most_common()
    numbers = {label: number for number, (label, size) in enumerate(sizes, 1) if size > 1}
    return [numbers.get(label, 0) for label in labels.tolist()]
