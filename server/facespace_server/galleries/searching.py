"""Identifying and verifying, from memory alone."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import NamedTuple, TypeVar

from facespace import Finding, Outcome, limits
from facespace.errors import (
    FacespaceError,
    InvalidInputError,
    NoFaceError,
    NotFoundError,
    NotReadyError,
    PermissionDeniedError,
    UnavailableError,
)
from facespace_server.galleries import findings, stored
from facespace_server.galleries.capturing import capture_each
from facespace_server.galleries.live import Live
from facespace_server.galleries.snapshot import Snapshot, SubjectGoneError
from facespace_server.galleries.trainer import Trainer
from facespace_server.imaging import Box, Capture, FaceSample, Layout, Source, capture, capture_all
from facespace_server.imaging.quality import assess
from facespace_server.metrics import Metrics
from facespace_server.recognition.recipe import check_rate
from facespace_server.recognition.recogniser import Decision, Recogniser

T = TypeVar("T")

_FEWEST_TO_GO_ON = 8
_NO_FACE = Decision(Outcome.NO_FACE, [], 0)


class Query(NamedTuple):
    gallery: str
    top_k: int = 1
    rate: float | None = None
    trusted: bool = True  # Otherwise it may not loosen the rate, nor learn who is enrolled.


class Answer(NamedTuple):
    decision: Decision
    people: list[tuple[str, dict[str, str] | None]]  # The name and metadata of each hit.
    version: int
    box: Box | None


class Searcher:
    """`waiting` wraps a search's wait for training, in which it need not hold others up."""

    def __init__(
        self,
        live: Live,
        trainer: Trainer,
        metrics: Metrics,
        waiting: Callable[[], AbstractContextManager[None]],
        *,
        auto_retrain: bool,
    ) -> None:
        self._waiting = waiting
        self._live = live
        self._trainer = trainer
        self._metrics = metrics
        self._decisions = {outcome: metrics.decisions.labels(outcome) for outcome in Outcome}
        self._auto_retrain = auto_retrain

    def identify(self, query: Query, source: Source) -> Answer:
        def ask(snapshot: Snapshot) -> Answer:
            start = time.perf_counter()
            faces = self._main_face(source, snapshot.layout)
            captured = time.perf_counter()
            [answer] = self._decide(snapshot, query, faces) or [self._answer(snapshot, _NO_FACE)]
            self._metrics.capture.observe(captured - start)
            self._metrics.recognise.observe(time.perf_counter() - captured)
            return answer

        return self._ask(query, ask)

    def identify_each(
        self, query: Query, sources: Sequence[Source | FacespaceError], *, all_faces: bool
    ) -> list[list[Answer] | FacespaceError]:
        """For each image, the answer about its main face or about each face, or its error."""

        def ask(snapshot: Snapshot) -> list[list[Answer] | FacespaceError]:
            found = self._capture(sources, snapshot.layout, all_faces)
            if all_faces:
                decide = partial(self._decide, snapshot, query, group=True)
                return [f if isinstance(f, FacespaceError) else decide(f) for f in found]
            faces = [face for f in found if isinstance(f, list) for face in f]
            answers = iter(self._decide(snapshot, query, faces))
            return [
                f
                if isinstance(f, FacespaceError)
                else [next(answers) if f else self._answer(snapshot, _NO_FACE)]
                for f in found
            ]

        return self._ask(query, ask)

    def identify_sequence(self, query: Query, sources: Sequence[Source]) -> Answer:
        def ask(snapshot: Snapshot) -> Answer:
            frames = []
            for found in self._capture(sources, snapshot.layout, all_faces=False):
                if isinstance(found, FacespaceError):
                    raise found
                frames += [face.sample for face in found]
            if not frames:
                decision = _NO_FACE
            elif snapshot.recogniser:
                decision = snapshot.recogniser.identify_sequence(frames, query.top_k, query.rate)
            else:
                each = self._unknown(snapshot, frames)
                decision = max(each, key=lambda one: one.quality.score if one.quality else 0)
            return self._answer(snapshot, decision)

        return self._ask(query, ask)

    def verify(self, query: Query, subject: str, source: Source) -> Answer:
        def ask(snapshot: Snapshot) -> Answer:
            subject_id = None
            hidden = () if query.trusted else (NotFoundError,)
            with suppress(*hidden), self._live.store.glance() as db:
                subject_id = self._live.names.get(db, snapshot.gallery, subject).id
            faces, recogniser = self._main_face(source, snapshot.layout), snapshot.recogniser
            if not faces:
                return Answer(_NO_FACE, [], snapshot.version, None)
            [face] = faces
            if recogniser is None:
                [decision] = self._unknown(snapshot, [face.sample])
            else:
                decision = recogniser.verify(subject_id, face.sample, query.rate)
            return Answer(decision, [], snapshot.version, face.box)

        return self._ask(query, ask)

    def audit(self, name: str) -> list[Finding]:
        return self._ask(Query(name), partial(findings.find, self._live))

    def trained(self, name: str) -> tuple[Snapshot, Recogniser]:
        snapshot = self._ready(name)
        if snapshot.recogniser is None:
            raise stored.nobody_enrolled(snapshot.gallery)
        return snapshot, snapshot.recogniser

    def _ready(self, name: str) -> Snapshot:
        """The gallery with a model that can be trusted, unless nobody is enrolled."""
        snapshot = self._live.current(name)
        while cause := self._cause_to_wait(snapshot):
            try:
                snapshot = self._refit(snapshot, cause)
            except FacespaceError as error:
                if cause == "first use" or isinstance(error, UnavailableError):
                    raise
                break  # The old model is better than none.
        self._trainer.crew.last_search = time.monotonic()
        return snapshot

    def _cause_to_wait(self, snapshot: Snapshot) -> str | None:
        if snapshot.recogniser is None:
            return "first use" if snapshot.gallery.samples else None
        # A few people say too little about how alike those of a larger gallery are.
        model = snapshot.recogniser.model
        tiny = model.provisional and model.report.subjects < _FEWEST_TO_GO_ON
        return "growth" if tiny and snapshot.outgrown and self._auto_retrain else None

    def _refit(self, snapshot: Snapshot, cause: str) -> Snapshot:
        name = snapshot.gallery.name
        if run := self._trainer.refit(name, cause, snapshot.version):
            with self._waiting():
                self._trainer.finish(name, run)
        return self._live.catch_up(name)

    def _ask(self, query: Query, ask: Callable[[Snapshot], T]) -> T:
        if query.top_k < 1:
            raise InvalidInputError(f"top_k is {query.top_k}. Ask for at least 1 candidate.")
        limits.check("top_k", query.top_k, limits.TOP_K, "candidates", "Ask for fewer.")
        if query.rate is not None:
            check_rate(query.rate)
        while True:
            snapshot = self._ready(query.gallery)
            if query.rate and snapshot.recogniser and not query.trusted:
                allowed = snapshot.recogniser.model.recipe.false_match_rate
                if query.rate > allowed:
                    raise PermissionDeniedError(
                        f"Only an admin key may loosen false_match_rate past {allowed:g}."
                    )
            try:
                return ask(snapshot)
            except SubjectGoneError:
                if self._live.catch_up(query.gallery) is snapshot:
                    raise

    def _main_face(self, source: Source, layout: Layout | None) -> list[Capture]:
        """The main face, or nothing."""
        if layout is None:
            raise NotReadyError("Nobody has been enrolled in this gallery. Enrol someone first.")
        try:
            return [capture(source, layout, self._live.networks, enrolling=False)]
        except NoFaceError:
            return []

    def _capture(
        self, sources: Sequence[Source | FacespaceError], layout: Layout | None, all_faces: bool
    ) -> list[list[Capture] | FacespaceError]:
        def faces(source: Source) -> list[Capture]:
            if all_faces and layout:
                return capture_all(source, layout, self._live.networks)
            return self._main_face(source, layout)

        return capture_each(faces, sources, layout)

    def _decide(
        self, snapshot: Snapshot, query: Query, faces: Sequence[Capture], *, group: bool = False
    ) -> list[Answer]:
        if not faces:
            return []
        probes = [face.sample for face in faces]
        if recogniser := snapshot.recogniser:
            identify = recogniser.identify_group if group else recogniser.identify
            decisions = identify(probes, query.top_k, query.rate)
        else:
            decisions = self._unknown(snapshot, probes)
        return [self._answer(snapshot, d, f.box) for d, f in zip(decisions, faces, strict=True)]

    def _unknown(self, snapshot: Snapshot, probes: Sequence[FaceSample]) -> list[Decision]:
        """The decisions about faces that there is nobody to compare with."""
        assert snapshot.layout is not None  # The probes were captured for it.
        qualities = assess(probes, snapshot.layout, self._live.networks)
        return [Decision(Outcome.UNKNOWN, [], 0, quality) for quality in qualities]

    def _answer(self, snapshot: Snapshot, decision: Decision, box: Box | None = None) -> Answer:
        people = [snapshot.roster.person(hit.subject_id) for hit in decision.hits]
        self._decisions[decision.outcome].inc()
        return Answer(decision, people, snapshot.version, box)
