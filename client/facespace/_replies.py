"""Messages from the server, read into results."""

from __future__ import annotations

import io
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf.timestamp_pb2 import Timestamp

from facespace import _models as models
from facespace import _records as records
from facespace import _results as results
from facespace.errors import FacespaceError, error_for
from facespace.v1 import access_pb2, admin_pb2, gallery_pb2, media_pb2, model_pb2, recognition_pb2

if TYPE_CHECKING:
    import PIL.Image
    from numpy.typing import NDArray

W = TypeVar("W", bound=results.Word)


def _words(kind: type[W], wire: Iterable[tuple[str, int]]) -> dict[int, W]:
    return {
        number: word for name, number in wire for word in kind if name.endswith(f"_{word.name}")
    }


FRAMINGS = _words(results.Framing, gallery_pb2.Framing.items())
SCOPES = _words(records.Scope, access_pb2.Scope.items())
_OUTCOMES = _words(results.Outcome, recognition_pb2.Outcome.items())
_RUN_STATES = _words(models.RunState, model_pb2.RunState.items())


def identification(m: recognition_pb2.Identification) -> results.Identification:
    candidates = [
        results.Candidate(
            c.subject,
            c.distance,
            c.matched,
            c.sample_id,
            dict(kept) if (kept := c.metadata) else {},
        )
        for c in m.candidates
    ]
    return results.Identification(
        _outcome(m.outcome),
        tuple(candidates),
        m.threshold,
        m.model_version,
        _box(m.box) if m.HasField("box") else None,
        _quality(m.quality) if m.HasField("quality") else None,
    )


def verification(m: recognition_pb2.Verification) -> results.Verification:
    return results.Verification(
        _outcome(m.outcome),
        m.distance if m.HasField("distance") else None,
        m.threshold,
        m.model_version,
        _box(m.box) if m.HasField("box") else None,
        _quality(m.quality) if m.HasField("quality") else None,
    )


def enrollment(m: recognition_pb2.EnrollResponse) -> results.Enrollment:
    return results.Enrollment(
        m.subject,
        tuple(map(enrolled_sample, m.samples)),
        tuple(map(warning, m.warnings)),
        FRAMINGS.get(m.framing),
    )


def enrolled_sample(m: recognition_pb2.EnrolledSample) -> results.EnrolledSample:
    return results.EnrolledSample(
        m.sample_id,
        m.duplicate,
        _box(m.box) if m.HasField("box") else None,
        _quality(m.quality) if m.HasField("quality") else None,
    )


def warning(m: recognition_pb2.Warning) -> results.EnrollmentWarning:
    return results.EnrollmentWarning(m.kind, m.message, m.subject or None, m.sample_id or None)


def reconstruction(m: recognition_pb2.Reconstruction) -> results.Reconstruction:
    return results.Reconstruction(
        array(m.array), array(m.residual), m.error, tuple(m.rank), m.model_version
    )


def gallery(m: gallery_pb2.Gallery) -> records.GalleryInfo:
    return records.GalleryInfo(
        m.id,
        m.name,
        FRAMINGS.get(m.framing),
        tuple(m.shape),
        m.subjects,
        m.samples,
        m.model_version or None,
        m.pinned,
        m.erasure_pending,
        m.run_id or None,
        _time(m.create_time),
    )


def subject(m: gallery_pb2.Subject) -> records.Subject:
    return records.Subject(m.id, m.name, dict(m.metadata), m.samples, _time(m.create_time))


def sample(m: gallery_pb2.Sample) -> records.Sample:
    pixels = array(m.pixels) if m.HasField("pixels") else None
    return records.Sample(m.id, m.subject, m.label, _time(m.create_time), pixels)


def erasure(m: recognition_pb2.Erasure) -> records.Erasure:
    return records.Erasure(m.samples, m.pending)


def finding(m: admin_pb2.Finding) -> records.Finding:
    return records.Finding(
        m.kind,
        m.subject,
        m.other_subject or None,
        m.sample_id,
        m.label,
        m.distance if m.other_subject else None,
        _quality(m.quality) if m.HasField("quality") else None,
        m.usable_samples if m.HasField("usable_samples") else None,
    )


def key(m: access_pb2.Key, secret: str = "") -> records.Key:
    return records.Key(
        m.id,
        m.name,
        tuple(SCOPES[scope] for scope in m.scopes if scope in SCOPES),
        tuple(m.galleries),
        _time(m.create_time),
        _time(m.revoke_time) if m.HasField("revoke_time") else None,
        secret,
    )


def audit_event(m: access_pb2.AuditEvent) -> records.AuditEvent:
    return records.AuditEvent(
        m.id,
        _time(m.time),
        m.key_id or None,
        m.action,
        m.gallery_id or None,
        m.target,
        tuple(m.target_ids),
    )


def restoration(m: admin_pb2.RestoreResponse) -> records.Restoration:
    return records.Restoration(tuple(m.galleries), m.keys)


def server(m: admin_pb2.Server) -> records.ServerInfo:
    return records.ServerInfo(m.version, m.database, m.detector, m.embedder or None, m.auto_retrain)


def model(m: model_pb2.Model) -> models.Model:
    return models.Model(
        m.version,
        m.active,
        _recipe(m.recipe),
        _recipe(m.chosen),
        _report(m.report),
        tuple(m.feature_shape),
        m.threshold,
        m.detector or None,
        m.network or None,
        m.erasure_pending,
        _time(m.create_time),
    )


def basis(m: admin_pb2.Basis) -> models.Basis:
    return models.Basis(array(m.mean), tuple(map(array, m.bases)), tuple(map(array, m.spectra)))


def run(m: model_pb2.Run) -> models.Run:
    return models.Run(
        m.id,
        _RUN_STATES.get(m.state, models.RunState.RUNNING),
        m.cause,
        m.stage,
        m.progress,
        m.model_version or None,
        failure(m.failure) if m.HasField("failure") else None,
        _time(m.create_time),
        _time(m.end_time) if m.HasField("end_time") else None,
    )


def failure(m: model_pb2.Failure) -> FacespaceError:
    return error_for(m.reason, m.message, m.subreason)


def array(m: media_pb2.Array) -> NDArray[Any]:
    from facespace.arrays import from_message

    return from_message(m).copy()


def picture(m: media_pb2.Image) -> PIL.Image.Image:
    import PIL.Image

    if m.HasField("array"):
        return PIL.Image.fromarray(array(m.array))
    return PIL.Image.open(io.BytesIO(m.encoded), formats=["PNG"])


def _recipe(m: model_pb2.Recipe) -> models.Recipe:
    known = models.RecipeOptions.__annotations__
    options = {field.name: value for field, value in m.ListFields() if field.name in known}
    options["rank"] = tuple(m.rank) or None
    return models.Recipe(**options)


def _report(m: model_pb2.Report) -> models.Report:
    return models.Report(
        m.summary,
        tuple(m.notes),
        m.subjects,
        m.samples,
        m.fitted_samples,
        _rate(m.rank1) if m.HasField("rank1") else None,
        _rate(m.false_match) if m.HasField("false_match") else None,
        _rate(m.recognition) if m.HasField("recognition") else None,
        tuple(models.Trial(c.recipe, c.errors, c.trials) for c in m.candidates),
        m.textbook_threshold if m.HasField("textbook_threshold") else None,
        tuple(m.known_distances),
        tuple(m.stranger_distances),
    )


def _rate(m: model_pb2.Rate) -> models.Rate:
    return models.Rate(m.value, m.low, m.high, m.trials)


def _outcome(number: int) -> results.Outcome:
    # An outcome that a later server adds must never read as a match.
    return _OUTCOMES.get(number, results.Outcome.UNKNOWN)


def _box(m: media_pb2.Box) -> results.Box:
    return results.Box(m.x, m.y, m.width, m.height)


def _quality(m: media_pb2.Quality) -> results.Quality:
    return results.Quality(m.score, tuple(m.problems))


def _time(m: Timestamp) -> datetime:
    return datetime.fromtimestamp(m.seconds + m.nanos / 1e9, UTC)
