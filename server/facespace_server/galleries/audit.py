"""What an audit finds in a gallery: likely mistakes in its names, and samples too poor to use."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from facespace import Finding, Quality
from facespace_server.galleries import stored
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Framing
from facespace_server.recognition.audit import audit
from facespace_server.recognition.corpus import sample_by_subject
from facespace_server.recognition.model import searches_poor_samples
from facespace_server.recognition.recogniser import Recogniser
from facespace_store import Store, galleries, samples
from facespace_store.galleries import GalleryRow

# Of the samples that have no features, and of the others. Judging one may take a network's pass.
_MOST_JUDGED = 2_000


class _PoorSample(NamedTuple):
    id: int
    quality: Quality
    usable_samples: int  # Of its subject.


def findings(store: Store, snapshot: Snapshot) -> list[Finding]:
    """The likeliest mistakes first, and then the poor samples."""
    if (recogniser := snapshot.recogniser) is None:
        return []
    mistakes, poor = audit(recogniser), _poor_samples(store, snapshot.gallery, recogniser)
    ids = [mistake.sample_id for mistake in mistakes] + [sample.id for sample in poor]
    with store.read() as db:
        listed = {sample.id: sample for sample in samples.listings(db, snapshot.gallery, ids)}
    found = []
    for mistake in mistakes:
        if row := listed.get(mistake.sample_id):
            other = snapshot.names.get(mistake.other_subject_id)
            found.append(
                Finding(mistake.kind, row.subject, other, row.id, row.label, mistake.distance)
            )
    for sample_id, quality, usable in poor:
        if row := listed.get(sample_id):
            found.append(
                Finding("poor_sample", row.subject, None, row.id, row.label, None, quality, usable)
            )
    return found


def _poor_samples(store: Store, audited: GalleryRow, recogniser: Recogniser) -> list[_PoorSample]:
    """A model stores no features of a poor sample, unless it is a classic method's, on crops."""
    model = recogniser.model
    if model.layout.framing is Framing.TENSOR:
        return []
    with store.read() as db:
        gallery = galleries.get(db, audited.name)
        replaced = gallery.id != audited.id or gallery.framing != audited.framing
        if replaced or not gallery.model_version:
            return []
        left_out = samples.without_features(db, gallery)
        sample_ids, subject_ids = samples.ids_and_subjects(db, gallery)
    searched = ~np.isin(sample_ids, left_out)
    candidates = left_out[:_MOST_JUDGED]
    if searches_poor_samples(model.chosen, model.layout):
        # Whole subjects, so that those with no usable sample are noticed.
        some = sample_by_subject(sample_ids[searched], subject_ids[searched], _MOST_JUDGED)
        candidates += some[:_MOST_JUDGED].tolist()
    judge = partial(model.quality, networks=recogniser.networks)
    poor = stored.poor_among(store, gallery, sorted(candidates), judge)
    usable = Counter(subject_ids[searched & ~np.isin(sample_ids, list(poor))].tolist())
    owners = subject_ids[sample_ids.searchsorted(list(poor))].tolist()
    return [
        _PoorSample(sample_id, quality, usable[owner])
        for (sample_id, quality), owner in zip(poor.items(), owners, strict=True)
    ]
