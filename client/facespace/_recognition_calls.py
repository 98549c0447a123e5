"""The single calls of the Recognition service, for both clients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from facespace import _images as images
from facespace import _replies as replies
from facespace._images import ImageInput, Images
from facespace._models import Rank
from facespace._records import Erasure, Sample, Subject
from facespace._requests import SLOW, Call, Page, build, request_id, sizes, wire_value
from facespace._results import Enrollment, Identification, Reconstruction, Verification
from facespace.v1 import recognition_pb2 as pb

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Corners = Sequence[int] | None


def framing_value(framing: str | None) -> Any:
    return None if framing is None else wire_value("framing", framing, replies.FRAMINGS)


def enroll(
    gallery: str,
    subject: str,
    faces: Images,
    metadata: Mapping[str, str] | None,
    new: bool,
    framing: str | None,
    box: Corners,
) -> Call[Enrollment]:
    request = build(
        pb.EnrollRequest,
        gallery=gallery,
        subject=subject,
        images=images.messages(images.each(faces, stacked=False), box),
        metadata=metadata,
        new=new,
        framing=framing_value(framing),
        request_id=request_id(),
    )
    return Call("Enroll", request, replies.enrollment, SLOW)


def identify(
    gallery: str, image: ImageInput, top_k: int, rate: float | None, box: Corners
) -> Call[Identification]:
    probe = images.message(image, box)
    request = build(
        pb.IdentifyRequest, gallery=gallery, image=probe, top_k=top_k, false_match_rate=rate
    )
    return Call("Identify", request, replies.identification, SLOW)


def identify_faces(
    gallery: str, image: ImageInput, top_k: int, rate: float | None
) -> Call[list[Identification]]:
    request = identify(gallery, image, top_k, rate, None).request
    return Call("IdentifyFaces", request, lambda m: [*map(replies.identification, m.faces)], SLOW)


def identify_sequence(
    gallery: str, frames: Images, top_k: int, rate: float | None
) -> Call[Identification]:
    request = build(
        pb.IdentifySequenceRequest,
        gallery=gallery,
        images=images.messages(images.each(frames, stacked=True)),
        top_k=top_k,
        false_match_rate=rate,
    )
    return Call("IdentifySequence", request, replies.identification, SLOW)


def verify(
    gallery: str, subject: str, image: ImageInput, rate: float | None, box: Corners
) -> Call[Verification]:
    probe = images.message(image, box)
    request = build(
        pb.VerifyRequest, gallery=gallery, subject=subject, image=probe, false_match_rate=rate
    )
    return Call("Verify", request, replies.verification, SLOW)


def reconstruct(
    gallery: str, image: ImageInput, rank: Rank | None, box: Corners
) -> Call[Reconstruction]:
    face = images.message(image, box)
    request = build(pb.ReconstructRequest, gallery=gallery, image=face, rank=sizes(rank))
    return Call("Reconstruct", request, replies.reconstruction, SLOW)


def project(gallery: str, image: ImageInput, box: Corners) -> Call[NDArray[np.float32]]:
    request = build(pb.ProjectRequest, gallery=gallery, image=images.message(image, box))
    return Call("Project", request, lambda m: replies.array(m.features), SLOW)


def subjects(gallery: str) -> Call[Page[Subject]]:
    return Call(
        "ListSubjects",
        build(pb.ListSubjectsRequest, gallery=gallery),
        lambda m: ([*map(replies.subject, m.subjects)], m.next_page_token),
    )


def subject(gallery: str, name: str) -> Call[Subject]:
    request = build(pb.GetSubjectRequest, gallery=gallery, subject=name)
    return Call("GetSubject", request, replies.subject)


def update_subject(
    gallery: str, subject: str, name: str | None, metadata: Mapping[str, str] | None
) -> Call[Subject]:
    request = build(
        pb.UpdateSubjectRequest,
        gallery=gallery,
        subject=subject,
        name=name,
        metadata=None if metadata is None else build(pb.Metadata, entries=metadata),
        request_id=request_id(),
    )
    return Call("UpdateSubject", request, replies.subject)


def merge_subjects(gallery: str, name: str, into: str) -> Call[Subject]:
    request = build(
        pb.MergeSubjectsRequest, gallery=gallery, subject=name, into=into, request_id=request_id()
    )
    return Call("MergeSubjects", request, replies.subject, SLOW)


def delete_subject(gallery: str, name: str) -> Call[Erasure]:
    request = build(pb.DeleteSubjectRequest, gallery=gallery, subject=name, request_id=request_id())
    return Call("DeleteSubject", request, replies.erasure, SLOW)


def samples(gallery: str, subject: str | None) -> Call[Page[Sample]]:
    return Call(
        "ListSamples",
        build(pb.ListSamplesRequest, gallery=gallery, subject=subject or ""),
        lambda m: ([*map(replies.sample, m.samples)], m.next_page_token),
    )


def sample(gallery: str, sample_id: int) -> Call[Sample]:
    request = build(pb.GetSampleRequest, gallery=gallery, sample_id=sample_id)
    return Call("GetSample", request, replies.sample)


def delete_sample(gallery: str, sample_id: int) -> Call[Erasure]:
    request = build(
        pb.DeleteSampleRequest, gallery=gallery, sample_id=sample_id, request_id=request_id()
    )
    return Call("DeleteSample", request, replies.erasure, SLOW)
