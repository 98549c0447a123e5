"""Measuring an embedder's reference distances on photos of many people."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from facespace.errors import InvalidInputError
from facespace_server.evaluation.dataset import DatasetItem, LabelledFace, load_dataset, samples_of
from facespace_server.imaging import Framing, Networks
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks.record import Reference
from facespace_server.imaging.quality import assess_with, is_usable, nearest_unreadable
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.descriptors.faces import Embedding
from facespace_server.recognition.progress import Progress
from facespace_subspace import Metric

_FEWEST_PEOPLE, _MOST_FACES = 30, 3_000
# The share of ordinary faces that may be taken for ones that the network cannot read.
_UNREADABLE_SHARE = 0.002


def reference_of(
    items: Sequence[DatasetItem], networks: Networks, progress: Progress = lambda stage, done: None
) -> Reference:
    faces = _usable_faces(items, networks, progress)
    labels = np.array([face.subject_id for face in faces])
    people = len(np.unique(labels))
    if people < _FEWEST_PEOPLE:
        raise InvalidInputError(
            f"There are usable faces of {people} people, and a reference takes {_FEWEST_PEOPLE} or "
            "more. Give a folder with a folder of photos for each; a few hundred people are best."
        )
    descriptor = Embedding.choose(PHOTO, networks)
    embedder, embeddings, to_unreadable = descriptor.embedder(networks), [], []
    for done, sample in enumerate(samples_of(faces)):
        progress("Embedding", done / len(faces))
        embeddings.append(descriptor([sample], networks)[0])
        to_unreadable.append(nearest_unreadable(sample, PHOTO, networks, embedder)[1])
    distances = Metric("cosine").distances(embeddings, embeddings)[labels[:, None] < labels]
    tail = Tail.fit(distances, 0, people * (people - 1) / 2)
    median, common, rare = (_rounded(tail.distance(share)) for share in (0.5, 0.01, 1e-4))
    if not 1e-6 < rare < common < median:
        raise InvalidInputError(
            "The network gives many of these people the same embedding. Check that its record "
            "states its input rightly, and that the folders hold different people."
        )
    unreadable = _rounded(float(np.quantile(to_unreadable, _UNREADABLE_SHARE)))
    source = f"{len(faces):,} faces of {people:,} people"
    return Reference(median, common, rare, unreadable, source, people=people)


def _usable_faces(
    items: Sequence[DatasetItem], networks: Networks, progress: Progress
) -> list[LabelledFace]:
    """Of a large set, everyone's first photo comes before anyone's second."""
    seen: Counter[str] = Counter()
    turns = []
    for item in items:
        turns.append(seen[item.subject])
        seen[item.subject] += 1
    chosen = [items[place] for place in np.argsort(turns, kind="stable")[:_MOST_FACES].tolist()]
    found = load_dataset(chosen, {}, Framing.PHOTO, networks, progress).gallery
    faces = [face for face in found if face.sample]
    qualities = assess_with(None, samples_of(faces), PHOTO, networks)
    return [face for face, quality in zip(faces, qualities, strict=True) if is_usable(quality)]


def _rounded(distance: float) -> float:
    return float(f"{distance:.3g}")
