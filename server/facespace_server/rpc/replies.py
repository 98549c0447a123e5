"""From the server's own types to the parts of a reply."""

import json
from collections.abc import Sequence
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from facespace import Finding, Outcome, Quality, RunState
from facespace.errors import FacespaceError, wire_reasons
from facespace.v1 import access_pb2, admin_pb2, gallery_pb2, media_pb2, model_pb2, recognition_pb2
from facespace_server.galleries.advice import Doubt
from facespace_server.galleries.enrolment import Enrolled
from facespace_server.galleries.searching import Answer
from facespace_server.imaging import Box
from facespace_server.recognition.index import Hit
from facespace_server.recognition.recogniser import Decision
from facespace_server.recognition.serialisation import as_served
from facespace_store import journal, keys, models, runs, samples, subjects
from facespace_store.galleries import GalleryRow

_OUTCOMES = {each: recognition_pb2.Outcome.Value(f"OUTCOME_{each.name}") for each in Outcome}
_SCOPES = {
    value: name.removeprefix("SCOPE_").lower() for name, value in access_pb2.Scope.items() if value
}


def scope_name(scope: access_pb2.Scope.ValueType) -> str | None:
    return _SCOPES.get(scope)


def identification(answer: Answer, *, trusted: bool) -> recognition_pb2.Identification:
    decision = answer.decision
    reply = recognition_pb2.Identification(
        outcome=_OUTCOMES[decision.outcome],
        threshold=decision.threshold,
        model_version=answer.version,
        box=box(answer.box),
        quality=quality(decision.quality),
    )
    matched = decision.outcome is Outcome.MATCH
    add = reply.candidates.add
    shown = _shown(decision, trusted)
    for (_, sample_id, distance), (name, metadata) in zip(shown, answer.people, strict=False):
        add(
            subject=name, distance=distance, matched=matched, sample_id=sample_id, metadata=metadata
        )
        matched = False
    return reply


def verification(answer: Answer, *, trusted: bool) -> recognition_pb2.Verification:
    decision = answer.decision
    shown = _shown(decision, trusted)
    return recognition_pb2.Verification(
        outcome=_OUTCOMES[decision.outcome],
        distance=shown[0].distance if shown else None,
        threshold=decision.threshold,
        model_version=answer.version,
        box=box(answer.box),
        quality=quality(decision.quality),
    )


def _shown(decision: Decision, trusted: bool) -> list[Hit]:
    """A key without the admin scope sees no candidate but a matched one."""
    if trusted:
        return decision.hits
    return decision.hits[:1] if decision.outcome is Outcome.MATCH else []


def enrolled(result: Enrolled) -> recognition_pb2.EnrolledSample:
    return recognition_pb2.EnrolledSample(
        sample_id=result.sample_id,
        duplicate=result.duplicate,
        box=box(result.box),
        quality=quality(result.quality),
    )


def warning(doubt: Doubt, *, trusted: bool) -> recognition_pb2.Warning:
    reply = recognition_pb2.Warning(
        kind=doubt.kind, message=doubt.message, sample_id=doubt.sample_id
    )
    if trusted and doubt.other:
        reply.message, reply.subject = doubt.named_message, doubt.other
    return reply


def finding(found: Finding) -> admin_pb2.Finding:
    return admin_pb2.Finding(
        kind=found.kind,
        subject=found.subject,
        other_subject=found.other_subject or "",
        sample_id=found.sample_id,
        label=found.label,
        distance=found.distance or 0,
        quality=quality(found.quality),
        usable_samples=found.usable_samples,
    )


def failure(error: FacespaceError) -> model_pb2.Failure:
    reason, subreason = wire_reasons(error)
    return model_pb2.Failure(reason=reason, message=str(error), subreason=subreason)


def quality(value: Quality | None) -> media_pb2.Quality | None:
    if value is None:
        return None
    return media_pb2.Quality(
        score=value.score, problems=value.problems, usable=value.usable, advice=value.advice
    )


def box(value: Box | None) -> media_pb2.Box | None:
    return None if value is None else media_pb2.Box(**value._asdict())


def framing(value: str | None) -> gallery_pb2.Framing.ValueType:
    return gallery_pb2.Framing.Value(f"FRAMING_{(value or 'unspecified').upper()}")


def gallery(
    row: GalleryRow, *, erasure_pending: bool, run: runs.RunRow | None
) -> gallery_pb2.Gallery:
    return gallery_pb2.Gallery(
        id=row.id,
        name=row.name,
        framing=framing(row.framing),
        shape=row.shape,
        subjects=row.subjects,
        samples=row.samples,
        model_version=row.model_version,
        pinned=row.pinned,
        erasure_pending=erasure_pending,
        run_id=run.id if run else 0,
        create_time=_time(row.create_time),
    )


def subject(row: subjects.SubjectListing) -> gallery_pb2.Subject:
    return gallery_pb2.Subject(
        id=row.id,
        name=row.name,
        metadata=json.loads(row.metadata),
        samples=row.samples,
        create_time=_time(row.create_time),
    )


def sample(row: samples.SampleListing, pixels: media_pb2.Array | None = None) -> gallery_pb2.Sample:
    return gallery_pb2.Sample(
        id=row.id,
        subject=row.subject,
        label=row.label,
        create_time=_time(row.create_time),
        pixels=pixels,
    )


def model(owner: GalleryRow, state: models.State, document: models.Document) -> model_pb2.Model:
    served = as_served(document)
    shown = ("recipe", "chosen", "report", "feature_shape", "threshold", "detector", "network")
    return model_pb2.Model(
        version=state.version,
        active=state.version == owner.model_version,
        erasure_pending=state.tainted,
        create_time=_time(state.create_time),
        **{field: served[field] for field in shown},
    )


def run(row: runs.RunRow) -> model_pb2.Run:
    return model_pb2.Run(
        id=row.id,
        state=model_pb2.RunState.Value(f"RUN_STATE_{row.state.upper()}"),
        cause=row.cause,
        stage=row.stage,
        progress=row.progress,
        model_version=row.model_version if row.state == RunState.SUCCEEDED else 0,
        failure=model_pb2.Failure(reason=row.reason, message=row.message) if row.reason else None,
        create_time=_time(row.create_time),
        end_time=_time(row.end_time),
    )


def key(row: keys.KeyRow) -> access_pb2.Key:
    return access_pb2.Key(
        id=row.id,
        name=row.name,
        scopes=[value for value, name in _SCOPES.items() if name in row.scopes],
        galleries=row.galleries,
        create_time=_time(row.create_time),
        revoke_time=_time(row.revoke_time),
    )


def event(row: journal.Event) -> access_pb2.AuditEvent:
    fields = row._asdict()
    return access_pb2.AuditEvent(time=_time(fields.pop("time")), **fields)


def next_page(rows: Sequence[Any], size: int) -> str:
    return str(rows[-1].id) if len(rows) == size else ""


def _time(seconds: float | None) -> Timestamp | None:
    if seconds is None:
        return None
    return Timestamp(seconds=int(seconds), nanos=int(seconds % 1 * 1e6) * 1000)
