"""Storing sightings in the background, so that no search waits for them or fails with them."""

import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from facespace import Outcome
from facespace.errors import FacespaceError
from facespace_server.galleries import text
from facespace_server.galleries.sightings import faces
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Capture, Networks
from facespace_server.logs import logging_errors
from facespace_server.metrics import Metrics
from facespace_server.recognition.grouping.embeddings import EmbeddingCodec
from facespace_server.recognition.index import Hit
from facespace_server.recognition.recogniser import Decision
from facespace_store import Store, Transaction, galleries, retention, samples, sightings, subjects
from facespace_store.galleries import GalleryRow, RevisionId
from facespace_store.retention import Retention
from facespace_store.sightings import Crop, NewSighting
from facespace_store.store import chunks

# Room for about 2,000 faces from photos, and 10,000 of any size.
QUEUE_BYTES = 256 << 20
_LEAST_BYTES = QUEUE_BYTES // 10_000
_SECONDS_BETWEEN_WRITES = 0.25
_WRITTEN_AT_ONCE = 500
_LONGEST_WAIT = 5


class Seen(NamedTuple):
    """A face and the decision about it. For a visit, the face is its best view."""

    face: Capture
    decision: Decision
    label: str
    scene: int  # The same for the faces of one picture, or the visits of one video.
    time: float | None = None  # By default, now.
    start: float | None = None  # Of a visit, in the video's seconds.
    end: float | None = None
    revision: int | None = None  # The gallery's when the visit began. By default, the decision's.


def new_scene() -> int:
    return secrets.randbits(63)


class _Queued(NamedTuple):
    """A sighting, with what is needed of the snapshot that decided it."""

    seen: Seen
    gallery: GalleryRow
    revision_id: RevisionId
    network: str | None  # The embedder that has seen the face, if any has.

    @property
    def size(self) -> int:
        return max(self.seen.face.sample.pixels.nbytes, _LEAST_BYTES)

    @property
    def match(self) -> Hit | None:
        decision = self.seen.decision
        return decision.hits[0] if decision.outcome is Outcome.MATCH else None


class Recorder:
    """A bounded queue, and the thread that empties it, from its making until `close`."""

    def __init__(self, store: Store, networks: Networks, metrics: Metrics) -> None:
        self._store = store
        self._networks = networks
        self._metrics = metrics
        self._state = threading.Condition()  # Guards the next five.
        self._queue: list[_Queued] = []
        self._bytes = 0
        self._accepted = self._finished = 0
        self._drops: Counter[str] = Counter()  # By gallery name, until they are in the store.
        self._hurry = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="sightings", daemon=True)
        self._thread.start()

    def record(self, snapshot: Snapshot, seen: Sequence[Seen]) -> None:
        """Queue what `snapshot` decided, if its gallery keeps sightings. Tensors are left out."""
        if not snapshot.keeps_sightings:
            return
        network, now = self._network_of(snapshot), time.time()
        queued = [
            _Queued(_trimmed(each, now), snapshot.gallery, snapshot.revision_id, network)
            for each in seen
            if each.decision.quality
        ]
        with self._state:
            for each in queued:
                if self._bytes + each.size > QUEUE_BYTES:
                    self._count_drops(snapshot.gallery.name, 1)
                else:
                    self._queue.append(each)
                    self._bytes += each.size
                    self._accepted += 1

    def catch_up(self) -> None:
        """Wait until what has been recorded is stored, unless the database is held up."""
        with self._state:
            if self._finished < (accepted := self._accepted):
                self._hurry.set()
                self._state.wait_for(lambda: self._finished >= accepted, _LONGEST_WAIT)

    def unsaved_drops(self, name: str) -> int:
        return self._drops[name]

    def close(self) -> None:
        self._closing = True
        self._hurry.set()
        self._thread.join()

    def _network_of(self, snapshot: Snapshot) -> str | None:
        if snapshot.recogniser:
            return snapshot.recogniser.model.network
        embedder = self._networks.embedder  # With nobody enrolled, it still judges the quality.
        return embedder.sha256 if embedder else None

    def _run(self) -> None:
        while not self._closing:
            self._hurry.wait(_SECONDS_BETWEEN_WRITES)
            self._hurry.clear()
            self._empty_queue()
        self._empty_queue()

    def _empty_queue(self) -> None:
        with self._state:
            taken, self._queue = self._queue, []
        by_name = defaultdict(list)
        for each in taken:
            by_name[each.gallery.name].append(each)
        for name, queued in by_name.items():
            for some in chunks(queued, _WRITTEN_AT_ONCE):
                dropped = len(some)
                with logging_errors("store sightings"):
                    dropped = self._store_batch(name, some)
                with self._state:
                    self._count_drops(name, dropped)
                    self._bytes -= sum(each.size for each in some)
        with logging_errors("count dropped sightings"):
            self._save_drops()
        with self._state:
            self._finished += len(taken)
            self._state.notify_all()

    def _store_batch(self, name: str, queued: Sequence[_Queued]) -> int:
        """Gives the number that had to be dropped."""
        codec = faces.codec_for(queued[-1].gallery, self._networks)
        prepared = [(each, *_prepare(each, codec)) for each in queued]
        with self._store.write(name) as db:
            if (gallery := galleries.find(db, name)) is None:
                return 0
            kept = retention.get(db, gallery)
            revisions = _still_wanted(db, gallery, kept, {each.revision_id for each in queued})
            owners = _owners(db, gallery, [each.match for each in queued if each.match])
            new, dropped = [], 0
            for each, sighting, crop in prepared:
                if each.revision_id not in revisions:
                    continue
                if each.match in owners:
                    new.append((sighting._replace(subject_id=owners[each.match]), crop))
                elif each.match:
                    continue  # The person has been erased.
                elif (each.seen.revision or each.revision_id.revision) >= kept.erasure_revision:
                    new.append((sighting, crop))
                else:
                    dropped += 1  # It may show an erased person, and nothing is left to tell by.
            if new:
                sightings.add(db, kept, new)
                kept = kept._replace(last_id=kept.last_id + len(new))
                sightings.delete_surplus(db, kept)
                retention.put(db, kept)
        return dropped

    def _count_drops(self, name: str, count: int) -> None:
        if count:
            self._drops[name] += count
            self._metrics.dropped_sightings.inc(count)

    def _save_drops(self) -> None:
        """In the store, they add up over replicas and restarts. While it is down, they wait."""
        with self._state:
            drops = self._drops.copy()
        for name, count in drops.items():
            with suppress(FacespaceError):
                with self._store.write(name) as db:
                    if gallery := galleries.find(db, name):
                        kept = retention.get(db, gallery)
                        retention.put(db, kept._replace(dropped=kept.dropped + count))
                with self._state:
                    self._drops -= Counter({name: count})


def _trimmed(seen: Seen, now: float) -> Seen:
    """Without the aligned faces and descriptors that the search has cached in the sample."""
    face = Capture(replace(seen.face.sample), seen.face.box)
    decision = replace(seen.decision, hits=seen.decision.hits[:1])
    return seen._replace(face=face, decision=decision, time=seen.time or now)


def _prepare(queued: _Queued, codec: EmbeddingCodec | None) -> tuple[NewSighting, Crop]:
    """A face that the search did not embed is left for later: that would compete with searches."""
    seen, is_unknown = queued.seen, queued.match is None
    sample, quality = seen.face.sample, seen.decision.quality
    assert quality
    assert seen.time
    embedding = None
    if is_unknown and codec and queued.network and queued.network == codec.descriptor.network:
        [embedding] = codec.encode([sample], [quality.score])
    sighting = NewSighting(
        time=seen.time,
        subject_id=None,
        groupable=is_unknown and quality.usable,
        score=quality.score,
        problems=quality.problems,
        scene=seen.scene,
        start=seen.start,
        end=seen.end,
        box=samples.encode_box(seen.face.box),
        label=text.storable_label(seen.label),
        embedding=embedding,
    )
    return sighting, faces.crop_of(sample)


def _still_wanted(
    db: Transaction, gallery: GalleryRow, kept: Retention, revisions: set[RevisionId]
) -> set[RevisionId]:
    """Those since which the gallery has been neither replaced, nor told to keep nothing."""
    return {
        each
        for each in revisions
        if kept.days and each.revision >= kept.start_revision
        if galleries.changes_since(db, gallery, each) is not None
    }


def _owners(db: Transaction, gallery: GalleryRow, matches: Sequence[Hit]) -> dict[Hit | None, int]:
    """The subject that each match stands for now. After a merge, its sample leads there."""
    enrolled = subjects.names(db, gallery, list({hit.subject_id for hit in matches}))
    gone = [hit for hit in matches if hit.subject_id not in enrolled]
    heirs = samples.owners(db, gallery, [hit.sample_id for hit in gone])
    return {
        hit: owner
        for hit in matches
        if (owner := hit.subject_id if hit.subject_id in enrolled else heirs.get(hit.sample_id))
    }
