"""Identifying and verifying in a snapshot, and what a caller may see of the answer."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from facespace import Candidate, Identification, Outcome, Verification, limits
from facespace.errors import (
    FacespaceError,
    InvalidInputError,
    NoFaceError,
    PermissionDeniedError,
)
from facespace_server.galleries import batches, stored, text
from facespace_server.galleries.names import NameLookup, nobody_called
from facespace_server.galleries.sightings import Recorder, Seen, new_scene
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import (
    Capture,
    FaceSample,
    Layout,
    Networks,
    Source,
    capture,
    capture_all,
)
from facespace_server.imaging.quality import assess
from facespace_server.metrics import Metrics
from facespace_server.recognition.index import Hit
from facespace_server.recognition.recipe import check_rate
from facespace_server.recognition.recogniser import Decision
from facespace_store import Store

_NO_FACE = Decision(Outcome.NO_FACE, [], 0)


@dataclass(frozen=True, kw_only=True)
class Query:
    """A caller who is not `trusted` sees no name but a matched one."""

    trusted: bool
    may_loosen: bool = False  # Whether `rate` may be above the model's.
    top_k: int = 1
    rate: float | None = None
    label: str = ""  # For sightings, in place of each image's.

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise InvalidInputError(f"top_k is {self.top_k}. Ask for at least 1 candidate.")
        limits.check("top_k", self.top_k, limits.TOP_K, "candidates", "Ask for fewer.")
        if self.rate is not None:
            check_rate(self.rate)
        text.label(self.label, "The label")

    def visible_hits(self, decision: Decision) -> list[Hit]:
        if self.trusted:
            return decision.hits
        return decision.hits[:1] if decision.outcome is Outcome.MATCH else []

    def candidates(self, snapshot: Snapshot, decision: Decision) -> tuple[Candidate, ...]:
        return tuple(
            Candidate(
                subject=snapshot.names.get(hit.subject_id),
                distance=hit.distance,
                matched=place == 0 and decision.outcome is Outcome.MATCH,
                sample_id=hit.sample_id,
                metadata=snapshot.metadata_of(hit.subject_id),
            )
            for place, hit in enumerate(self.visible_hits(decision))
        )

    def check_allowed(self, snapshot: Snapshot) -> None:
        if self.rate and snapshot.recogniser and not self.may_loosen:
            allowed = snapshot.recogniser.model.recipe.false_match_rate
            if self.rate > allowed:
                raise PermissionDeniedError(
                    f"Only an admin key may loosen false_match_rate past {allowed:g}."
                )


@dataclass(frozen=True)
class Searcher:
    store: Store
    networks: Networks
    names: NameLookup
    metrics: Metrics
    recorder: Recorder

    def identify(
        self, snapshot: Snapshot, query: Query, source: Source, *, all_faces: bool
    ) -> list[Identification]:
        """The answer about the image's main face, or about each of its faces."""
        [result] = self.identify_each(snapshot, query, [source], all_faces=all_faces)
        if isinstance(result, FacespaceError):
            raise result
        return result

    def identify_each(
        self,
        snapshot: Snapshot,
        query: Query,
        sources: Sequence[Source | FacespaceError],
        *,
        all_faces: bool,
    ) -> list[list[Identification] | FacespaceError]:
        """As `identify`, for many images. A bad one fails alone."""
        query.check_allowed(snapshot)
        start = time.perf_counter()
        images = self._capture(snapshot, sources, all_faces=all_faces)
        captured = time.perf_counter()
        readable = [faces for faces in images if isinstance(faces, list)]
        labels = [
            source.label
            for source, faces in zip(sources, images, strict=True)
            if isinstance(source, Source) and isinstance(faces, list)
        ]
        decided = self._decide_each(snapshot, query, readable, all_faces=all_faces)
        answers = []
        for label, faces, decisions in zip(labels, readable, decided, strict=True):
            pairs = list(zip(faces, decisions, strict=True))
            self._record(snapshot, query, label, pairs)
            if pairs or all_faces:
                answers.append([self._answer(snapshot, query, each, face) for face, each in pairs])
            else:
                answers.append([self._answer(snapshot, query, _NO_FACE)])
        self.metrics.time_stages(len(sources), captured - start, time.perf_counter() - captured)
        return batches.among_errors(answers, images)

    def identify_sequence(
        self, snapshot: Snapshot, query: Query, sources: Sequence[Source]
    ) -> Identification:
        query.check_allowed(snapshot)
        images = batches.all_or_raise(self._capture(snapshot, sources, all_faces=False))
        frames = [face.sample for faces in images for face in faces]
        if not frames:
            decision = _NO_FACE
        elif snapshot.recogniser:
            decision = snapshot.recogniser.identify_sequence(frames, query.top_k, query.rate)
        else:
            each = self._unknown(snapshot, frames)
            decision = max(each, key=lambda one: one.quality.score if one.quality else 0)
        if frames and snapshot.keeps_sightings:
            self._record_best_view(snapshot, query, sources, images, decision)
        return self._answer(snapshot, query, decision)

    def verify(
        self, snapshot: Snapshot, query: Query, subject: str, source: Source
    ) -> Verification:
        query.check_allowed(snapshot)
        subject_id, is_enrolled = self._claimed(snapshot, query, subject)
        [faces] = batches.all_or_raise(self._capture(snapshot, [source], all_faces=False))
        if not faces:
            decision = _NO_FACE
        elif snapshot.recogniser:
            decision = snapshot.recogniser.verify(subject_id, faces[0].sample, query.rate)
            if not is_enrolled:
                decision = replace(decision, outcome=Outcome.UNKNOWN, hits=[])
        else:
            [decision] = self._unknown(snapshot, [faces[0].sample])
        self._record(snapshot, query, source.label, [(face, decision) for face in faces])
        hits = query.visible_hits(decision)
        return Verification(
            outcome=decision.outcome,
            distance=hits[0].distance if hits else None,
            threshold=decision.threshold,
            model_version=snapshot.version,
            box=faces[0].box if faces else None,
            quality=decision.quality,
        )

    def _claimed(self, snapshot: Snapshot, query: Query, subject: str) -> tuple[int, bool]:
        """The id of the subject to compare with, and whether that is really the one named.

        For an absent name it is a decoy's, or the call's time would tell who is enrolled.
        """
        name = text.name(subject, "subject")
        decoy_id = snapshot.names.some_id(seed=hash(text.trimmed(name)))
        with self.store.autocommit_read() as db:
            found = self.names.find(db, snapshot.gallery, [name]).get(name)
        if found is None and query.trusted:
            raise nobody_called(name, snapshot.gallery)
        return (found.id, True) if found else (decoy_id, False)

    def _capture(
        self, snapshot: Snapshot, sources: Sequence[Source | FacespaceError], *, all_faces: bool
    ) -> list[list[Capture] | FacespaceError]:
        """Each image's faces, or only its main face, if it has any."""
        layout = _layout(snapshot)

        def faces(source: Source) -> list[Capture]:
            if all_faces:
                return capture_all(source, layout, self.networks)
            try:
                return [capture(source, layout, self.networks, enrolling=False)]
            except NoFaceError:
                return []

        return batches.attempt_each(faces, sources, layout)

    def _decide_each(
        self, snapshot: Snapshot, query: Query, images: Sequence[list[Capture]], *, all_faces: bool
    ) -> Iterator[list[Decision]]:
        """For each image, the decision about each of its faces."""
        if all_faces:
            return (self._decide(snapshot, query, faces, one_photo=True) for faces in images)
        # Searched together, which is quicker than one at a time.
        main_faces = [faces[0] for faces in images if faces]
        found = iter(self._decide(snapshot, query, main_faces, one_photo=False))
        return ([next(found)] if faces else [] for faces in images)

    def _decide(
        self, snapshot: Snapshot, query: Query, faces: Sequence[Capture], *, one_photo: bool
    ) -> list[Decision]:
        if not faces:
            return []
        probes = [face.sample for face in faces]
        if recogniser := snapshot.recogniser:
            identify = recogniser.identify_group if one_photo else recogniser.identify
            return identify(probes, query.top_k, query.rate)
        return self._unknown(snapshot, probes)

    def _record(
        self,
        snapshot: Snapshot,
        query: Query,
        label: str,
        faces: Sequence[tuple[Capture, Decision]],
    ) -> None:
        """The faces of one picture, which has this `label`."""
        if snapshot.keeps_sightings:
            scene = new_scene()
            self.recorder.record(
                snapshot, [Seen(*each, query.label or label, scene) for each in faces]
            )

    def _record_best_view(
        self,
        snapshot: Snapshot,
        query: Query,
        sources: Sequence[Source],
        images: Sequence[list[Capture]],
        decision: Decision,
    ) -> None:
        """A sequence is one sighting. Its `decision` has the quality of its best view."""
        views = [
            (s.label, face) for s, faces in zip(sources, images, strict=True) for face in faces
        ]
        frames = [face.sample for _, face in views]
        if snapshot.recogniser:
            qualities = snapshot.recogniser.model.quality(frames, self.networks)
        else:
            qualities = assess(frames, _layout(snapshot), self.networks)
        scores = [quality.score if quality else 0 for quality in qualities]
        label, best = views[scores.index(max(scores))]
        self._record(snapshot, query, label, [(best, decision)])

    def _unknown(self, snapshot: Snapshot, probes: Sequence[FaceSample]) -> list[Decision]:
        """The decisions about faces that there is nobody to compare with."""
        qualities = assess(probes, _layout(snapshot), self.networks)
        return [Decision(Outcome.UNKNOWN, [], 0, quality) for quality in qualities]

    def _answer(
        self, snapshot: Snapshot, query: Query, decision: Decision, face: Capture | None = None
    ) -> Identification:
        self.metrics.decisions[decision.outcome].inc()
        return Identification(
            outcome=decision.outcome,
            candidates=query.candidates(snapshot, decision),
            threshold=decision.threshold,
            model_version=snapshot.version,
            box=face.box if face else None,
            quality=decision.quality,
            landmarks=face.landmarks if face else (),
            detector_confidence=face.confidence if face else None,
        )


def _layout(snapshot: Snapshot) -> Layout:
    if snapshot.layout is None:
        raise stored.nobody_enrolled(snapshot.gallery)
    return snapshot.layout
