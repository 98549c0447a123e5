"""The handlers of the Recognition service. Its proto documents each call."""

from dataclasses import dataclass

from facespace.errors import FacespaceError
from facespace.v1 import gallery_pb2
from facespace.v1 import recognition_pb2 as pb
from facespace_server.api import requests
from facespace_server.api.calls import Call
from facespace_server.api.replies import next_page_token, reply
from facespace_server.galleries.catalogue import Catalogue
from facespace_server.galleries.enrolment import Enroller, NewImage
from facespace_server.galleries.erasure import Eraser
from facespace_server.galleries.model_export import ModelExporter
from facespace_server.galleries.search import Query, Searcher
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.galleries.subject_filter import SubjectFilter
from facespace_server.galleries.thumbnails import thumbnails
from facespace_server.imaging import Networks, finding
from facespace_server.recognition import pairs
from facespace_server.runs.policy import RetrainingPolicy

_TOP_K = 5

_Search = pb.IdentifyRequest | pb.IdentifySequenceRequest | pb.BulkIdentifyRequest


@dataclass(frozen=True)
class RecognitionHandlers:
    networks: Networks
    enroller: Enroller
    searcher: Searcher
    catalogue: Catalogue
    eraser: Eraser
    exporter: ModelExporter
    policy: RetrainingPolicy

    def enroll(self, call: Call, request: pb.EnrollRequest) -> pb.EnrollResponse:
        sources = requests.sources(request.images)
        done = self.enroller.enroll_subject(
            call.author,
            call.gallery,
            [NewImage(request.subject, source, request.metadata) for source in sources],
            requests.framing(request.framing),
            trusted=call.trusted,
            new=request.new,
        )
        return reply(pb.EnrollResponse, done)

    def bulk_enroll(self, call: Call, request: pb.BulkEnrollRequest) -> pb.BulkEnrollResponse:
        def read(item: pb.BulkEnrollItem) -> NewImage:
            return NewImage(item.subject, requests.source(item.image), item.metadata)

        images, framing = requests.each(read, request.items), requests.framing(request.framing)
        done = self.enroller.enroll_batch(
            call.author, call.gallery, images, framing, trusted=call.trusted
        )
        results = [
            {"failure": result} if isinstance(result, FacespaceError) else result
            for result in done.results
        ]
        return reply(
            pb.BulkEnrollResponse, results=results, warnings=done.warnings, framing=done.framing
        )

    def identify(self, call: Call, request: pb.IdentifyRequest) -> pb.Identification:
        query, source = _query(call, request), requests.source(request.image)
        [face] = self.searcher.identify(self._snapshot(call), query, source, all_faces=False)
        return reply(pb.Identification, face)

    def identify_faces(self, call: Call, request: pb.IdentifyRequest) -> pb.IdentifyFacesResponse:
        query, source = _query(call, request), requests.source(request.image)
        faces = self.searcher.identify(self._snapshot(call), query, source, all_faces=True)
        return reply(pb.IdentifyFacesResponse, faces=faces)

    def identify_sequence(
        self, call: Call, request: pb.IdentifySequenceRequest
    ) -> pb.Identification:
        query, sources = _query(call, request), requests.sources(request.images)
        answer = self.searcher.identify_sequence(self._snapshot(call), query, sources)
        return reply(pb.Identification, answer)

    def bulk_identify(self, call: Call, request: pb.BulkIdentifyRequest) -> pb.BulkIdentifyResponse:
        query, sources = _query(call, request), requests.each(requests.source, request.images)
        answers = self.searcher.identify_each(
            self._snapshot(call), query, sources, all_faces=request.all_faces
        )
        results = [
            {"failure": answer} if isinstance(answer, FacespaceError) else {"faces": answer}
            for answer in answers
        ]
        return reply(pb.BulkIdentifyResponse, results=results)

    def verify(self, call: Call, request: pb.VerifyRequest) -> pb.Verification:
        query, source = _query(call, request), requests.source(request.image)
        answer = self.searcher.verify(self._snapshot(call), query, request.subject, source)
        return reply(pb.Verification, answer)

    def detect(self, call: Call, request: pb.DetectRequest) -> pb.DetectResponse:
        faces = finding.detect(requests.source(request.image), self.networks)
        return reply(pb.DetectResponse, faces=faces)

    def compare(self, call: Call, request: pb.CompareRequest) -> pb.Comparison:
        first, second = requests.pair(request)
        return reply(pb.Comparison, pairs.compare(first, second, self.networks, _rate(request)))

    def reconstruct(self, call: Call, request: pb.ReconstructRequest) -> pb.Reconstruction:
        source, snapshot = requests.source(request.image), self._snapshot(call)
        face = self.exporter.reconstruct(call.author, snapshot, source, tuple(request.rank) or None)
        return reply(pb.Reconstruction, face, model_version=snapshot.version)

    def project(self, call: Call, request: pb.ProjectRequest) -> pb.ProjectResponse:
        source, snapshot = requests.source(request.image), self._snapshot(call)
        features = self.exporter.project(snapshot, source)
        return reply(pb.ProjectResponse, features=features, model_version=snapshot.version)

    def list_subjects(self, call: Call, request: pb.ListSubjectsRequest) -> pb.ListSubjectsResponse:
        page = requests.page(request)
        wanted = SubjectFilter(request.name_contains, request.metadata)
        rows = self.catalogue.list_subjects(call.gallery, page, wanted)
        token = next_page_token([row.id for row in rows], page.size)
        return reply(pb.ListSubjectsResponse, subjects=rows, next_page_token=token)

    def get_subject(self, call: Call, request: pb.GetSubjectRequest) -> gallery_pb2.Subject:
        return reply(gallery_pb2.Subject, self.catalogue.subject(call.gallery, request.subject))

    def update_subject(self, call: Call, request: pb.UpdateSubjectRequest) -> gallery_pb2.Subject:
        subject = self.catalogue.update_subject(
            call.author,
            call.gallery,
            request.subject,
            request.name if request.HasField("name") else None,
            request.metadata.entries if request.HasField("metadata") else None,
        )
        return reply(gallery_pb2.Subject, subject)

    def merge_subjects(self, call: Call, request: pb.MergeSubjectsRequest) -> gallery_pb2.Subject:
        into = self.catalogue.merge_subjects(
            call.author, call.gallery, request.subject, request.into
        )
        return reply(gallery_pb2.Subject, into)

    def delete_subject(self, call: Call, request: pb.DeleteSubjectRequest) -> pb.Erasure:
        done = self.eraser.delete_subject(call.author, call.gallery, request.subject)
        return reply(pb.Erasure, done)

    def delete_all_subjects(self, call: Call, request: pb.DeleteAllSubjectsRequest) -> pb.Erasure:
        return reply(pb.Erasure, self.eraser.delete_all_subjects(call.author, call.gallery))

    def list_samples(self, call: Call, request: pb.ListSamplesRequest) -> pb.ListSamplesResponse:
        page = requests.page(request)
        rows = self.catalogue.list_samples(call.gallery, request.subject, page)
        token = next_page_token([row.id for row in rows], page.size)
        return reply(pb.ListSamplesResponse, samples=rows, next_page_token=token)

    def get_sample(self, call: Call, request: pb.GetSampleRequest) -> gallery_pb2.Sample:
        sample, pixels = self.catalogue.sample(call.gallery, request.sample_id)
        return reply(gallery_pb2.Sample, sample, pixels=pixels)

    def list_thumbnails(
        self, call: Call, request: pb.ListThumbnailsRequest
    ) -> pb.ListThumbnailsResponse:
        store, ids = self.catalogue.store, list(request.sample_ids)
        found = thumbnails(store, self.networks, call.gallery, ids, judge=request.quality)
        return reply(pb.ListThumbnailsResponse, thumbnails=found)

    def move_sample(self, call: Call, request: pb.MoveSampleRequest) -> gallery_pb2.Sample:
        sample = self.catalogue.move_sample(
            call.author, call.gallery, request.sample_id, request.subject
        )
        return reply(gallery_pb2.Sample, sample)

    def delete_sample(self, call: Call, request: pb.DeleteSampleRequest) -> pb.Erasure:
        done = self.eraser.delete_sample(call.author, call.gallery, request.sample_id)
        return reply(pb.Erasure, done)

    def _snapshot(self, call: Call) -> Snapshot:
        return self.policy.snapshot_to_search(call.gallery, call.waiting_for_training)


def _query(call: Call, request: _Search | pb.VerifyRequest) -> Query:
    top_k = 1
    if not isinstance(request, pb.VerifyRequest):
        top_k = request.top_k if request.HasField("top_k") else _TOP_K
    return Query(
        trusted=call.trusted,
        may_loosen=call.is_admin,
        top_k=top_k,
        rate=_rate(request),
        label=request.label,
    )


def _rate(request: _Search | pb.VerifyRequest | pb.CompareRequest) -> float | None:
    return request.false_match_rate if request.HasField("false_match_rate") else None
