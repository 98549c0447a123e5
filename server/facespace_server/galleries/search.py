"""Identifying and verifying in a snapshot, and what a caller may see of the answer."""

import time
from collections.abc import Sequence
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

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise InvalidInputError(f"top_k is {self.top_k}. Ask for at least 1 candidate.")
        limits.check("top_k", self.top_k, limits.TOP_K, "candidates", "Ask for fewer.")
        if self.rate is not None:
            check_rate(self.rate)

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
        if all_faces:
            answers = [self._answers(snapshot, query, faces, one_photo=True) for faces in readable]
        else:
            # Searched together, which is quicker than one at a time.
            main_faces = [faces[0] for faces in readable if faces]
            found = iter(self._answers(snapshot, query, main_faces, one_photo=False))
            answers = [
                [next(found) if faces else self._answer(snapshot, query, _NO_FACE)]
                for faces in readable
            ]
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

    def _answers(
        self, snapshot: Snapshot, query: Query, faces: Sequence[Capture], *, one_photo: bool
    ) -> list[Identification]:
        if not faces:
            return []
        probes = [face.sample for face in faces]
        if recogniser := snapshot.recogniser:
            identify = recogniser.identify_group if one_photo else recogniser.identify
            decisions = identify(probes, query.top_k, query.rate)
        else:
            decisions = self._unknown(snapshot, probes)
        return [
            self._answer(snapshot, query, decision, face)
            for decision, face in zip(decisions, faces, strict=True)
        ]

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
