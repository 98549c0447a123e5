"""The Recognition service. protos/facespace/v1/recognition.proto documents each call."""

from dataclasses import dataclass

from facespace import arrays
from facespace.errors import FacespaceError
from facespace.v1 import gallery_pb2
from facespace.v1 import recognition_pb2 as pb
from facespace_server.galleries import curation, enrolment, erasure, inspection, text
from facespace_server.galleries.advice import Doubt
from facespace_server.galleries.enrolment import Enrolled
from facespace_server.galleries.live import Live
from facespace_server.galleries.searching import Answer, Query, Searcher
from facespace_server.rpc import replies, requests
from facespace_server.rpc.dispatch import Call
from facespace_store import galleries, samples, subjects

_TOP_K = 5


@dataclass(frozen=True)
class Recognition:
    live: Live
    searcher: Searcher

    def enroll(self, call: Call, request: pb.EnrollRequest) -> pb.EnrollResponse:
        sources = requests.sources(request.images)
        entries = [enrolment.entry(request.subject, each, request.metadata) for each in sources]
        framing = requests.framing(request.framing)
        done = enrolment.enroll_subject(
            self.live, call.author, call.gallery, entries, framing, new=request.new
        )
        return pb.EnrollResponse(
            subject=done.subject,
            samples=map(replies.enrolled, done.samples),
            warnings=_warnings(call, done.doubts),
            framing=replies.framing(done.framing),
        )

    def bulk_enroll(self, call: Call, request: pb.BulkEnrollRequest) -> pb.BulkEnrollResponse:
        def read(item: pb.BulkEnrollItem) -> enrolment.Entry:
            return enrolment.entry(item.subject, requests.source(item.image), item.metadata)

        entries, framing = requests.each(read, request.items), requests.framing(request.framing)
        done = enrolment.enroll_batch(self.live, call.author, call.gallery, entries, framing)
        return pb.BulkEnrollResponse(
            results=[
                pb.BulkEnrollResult(
                    sample=replies.enrolled(result), warnings=_warnings(call, result.doubts)
                )
                if isinstance(result, Enrolled)
                else pb.BulkEnrollResult(failure=replies.failure(result))
                for result in done.results
            ],
            warnings=_warnings(call, done.doubts),
            framing=replies.framing(done.framing),
        )

    def identify(self, call: Call, request: pb.IdentifyRequest) -> pb.Identification:
        answer = self.searcher.identify(_query(call, request), requests.source(request.image))
        return replies.identification(answer, trusted=call.trusted)

    def identify_faces(self, call: Call, request: pb.IdentifyRequest) -> pb.IdentifyFacesResponse:
        sources = [requests.source(request.image)]
        [result] = self.searcher.identify_each(_query(call, request), sources, all_faces=True)
        if isinstance(result, FacespaceError):
            raise result
        return pb.IdentifyFacesResponse(faces=_faces(call, result))

    def identify_sequence(
        self, call: Call, request: pb.IdentifySequenceRequest
    ) -> pb.Identification:
        sources = requests.sources(request.images)
        answer = self.searcher.identify_sequence(_query(call, request), sources)
        return replies.identification(answer, trusted=call.trusted)

    def bulk_identify(self, call: Call, request: pb.BulkIdentifyRequest) -> pb.BulkIdentifyResponse:
        query, sources = _query(call, request), requests.each(requests.source, request.images)
        return pb.BulkIdentifyResponse(
            results=[
                pb.BulkIdentifyResult(failure=replies.failure(result))
                if isinstance(result, FacespaceError)
                else pb.BulkIdentifyResult(faces=_faces(call, result))
                for result in self.searcher.identify_each(
                    query, sources, all_faces=request.all_faces
                )
            ]
        )

    def verify(self, call: Call, request: pb.VerifyRequest) -> pb.Verification:
        rate = request.false_match_rate if request.HasField("false_match_rate") else None
        query = Query(call.gallery, 1, rate, call.trusted)
        answer = self.searcher.verify(query, _name(request.subject), requests.source(request.image))
        return replies.verification(answer, trusted=call.trusted)

    def reconstruct(self, call: Call, request: pb.ReconstructRequest) -> pb.Reconstruction:
        source, rank = requests.source(request.image), tuple(request.rank) or None
        result, version = inspection.reconstruct(
            self.live, self.searcher, call.author, call.gallery, source, rank
        )
        return pb.Reconstruction(
            array=arrays.to_message(result.array),
            residual=arrays.to_message(result.residual),
            error=result.error,
            rank=result.rank,
            model_version=version,
        )

    def project(self, call: Call, request: pb.ProjectRequest) -> pb.ProjectResponse:
        source = requests.source(request.image)
        features, version = inspection.project(self.live, self.searcher, call.gallery, source)
        return pb.ProjectResponse(features=arrays.to_message(features), model_version=version)

    def list_subjects(self, call: Call, request: pb.ListSubjectsRequest) -> pb.ListSubjectsResponse:
        after, size = requests.page(request)
        with self.live.store.read() as db:
            rows = subjects.page(db, galleries.get(db, call.gallery), after, size)
        return pb.ListSubjectsResponse(
            subjects=map(replies.subject, rows), next_page_token=replies.next_page(rows, size)
        )

    def get_subject(self, call: Call, request: pb.GetSubjectRequest) -> gallery_pb2.Subject:
        with self.live.store.read() as db:
            found = self.live.names.get(db, galleries.get(db, call.gallery), _name(request.subject))
        return self._subject(call, found.id)

    def update_subject(self, call: Call, request: pb.UpdateSubjectRequest) -> gallery_pb2.Subject:
        subject_id = curation.update_subject(
            self.live,
            call.author,
            call.gallery,
            _name(request.subject),
            _name(request.name) if request.HasField("name") else None,
            request.metadata.entries if request.HasField("metadata") else None,
        )
        return self._subject(call, subject_id)

    def merge_subjects(self, call: Call, request: pb.MergeSubjectsRequest) -> gallery_pb2.Subject:
        subject_id = curation.merge_subjects(
            self.live, call.author, call.gallery, _name(request.subject), _name(request.into)
        )
        return self._subject(call, subject_id)

    def delete_subject(self, call: Call, request: pb.DeleteSubjectRequest) -> pb.Erasure:
        done = erasure.delete_subject(self.live, call.author, call.gallery, _name(request.subject))
        return pb.Erasure(**done._asdict())

    def list_samples(self, call: Call, request: pb.ListSamplesRequest) -> pb.ListSamplesResponse:
        after, size = requests.page(request)
        with self.live.store.read() as db:
            gallery = galleries.get(db, call.gallery)
            owner = None
            if request.subject:
                owner = self.live.names.get(db, gallery, _name(request.subject)).id
            rows = samples.page(db, gallery, after, size, owner)
        return pb.ListSamplesResponse(
            samples=map(replies.sample, rows), next_page_token=replies.next_page(rows, size)
        )

    def get_sample(self, call: Call, request: pb.GetSampleRequest) -> gallery_pb2.Sample:
        with self.live.store.read() as db:
            gallery = galleries.get(db, call.gallery)
            row = samples.get(db, gallery, request.sample_id)
            return replies.sample(row, arrays.to_message(samples.pixels(db, gallery, row.id)))

    def delete_sample(self, call: Call, request: pb.DeleteSampleRequest) -> pb.Erasure:
        done = erasure.delete_sample(self.live, call.author, call.gallery, request.sample_id)
        return pb.Erasure(**done._asdict())

    def _subject(self, call: Call, subject_id: int) -> gallery_pb2.Subject:
        with self.live.store.read() as db:
            return replies.subject(
                subjects.listing(db, galleries.get(db, call.gallery), subject_id)
            )


def _query(
    call: Call, request: pb.IdentifyRequest | pb.IdentifySequenceRequest | pb.BulkIdentifyRequest
) -> Query:
    return Query(
        call.gallery,
        request.top_k if request.HasField("top_k") else _TOP_K,
        request.false_match_rate if request.HasField("false_match_rate") else None,
        call.trusted,
    )


def _faces(call: Call, answers: list[Answer]) -> list[pb.Identification]:
    return [replies.identification(answer, trusted=call.trusted) for answer in answers]


def _warnings(call: Call, doubts: list[Doubt]) -> list[pb.Warning]:
    return [replies.warning(doubt, trusted=call.trusted) for doubt in doubts]


def _name(subject: str) -> str:
    return text.name(subject, "subject")
