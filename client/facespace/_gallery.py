"""The calls on one gallery. `make stubs` generates AsyncGallery from this file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Unpack

from google.protobuf.message import Message
lazy import PIL.Image

from facespace._generated.recipe_options import RecipeOptions
from facespace._messages import bulk
from facespace._messages.images import ImageInput, Images, read_image, read_images
from facespace._messages.replies import decode, decode_array
from facespace._messages.requests import build, framing_number, sizes
from facespace._messages.sightings import Moment, groups, ids, timestamp
from facespace._messages.watching import Frames, OnFaces
from facespace._transport.blocking import BlockingTransport
from facespace._transport.retries import SLOW
from facespace._types.models import Basis, Model, Progress, Rank, Run
from facespace._types.records import Erasure, Finding, GalleryInfo, Sample, Subject
from facespace._types.results import (
    EnrolledItem,
    Enrollment,
    FloatArray,
    Identification,
    IdentifiedItem,
    Reconstruction,
    Verification,
)
from facespace._types.sightings import Attendance, Group, Groups, NamedGroup, Sighting
from facespace._types.visits import Visit
from facespace.errors import FacespaceError
from facespace.v1 import admin_pb2 as admin
from facespace.v1 import model_pb2, sightings_pb2, video_pb2
from facespace.v1 import recognition_pb2 as pb

_POLL_SECONDS = 0.2


class Gallery:
    """A named set of subjects.

    An image is a path, bytes, an open file, a PIL image, an array (colour is RGB) or a `Picture`.
    A `box` is (x, y, width, height). A `version` of None means the active model.
    A `label` names the source of sightings, such as a camera; by default it is the image's own.
    """

    def __init__(self, transport: BlockingTransport, name: str) -> None:
        self.name = name
        self._transport = transport

    def __repr__(self) -> str:
        return f"<Gallery {self.name!r}>"

    def info(self) -> GalleryInfo:
        """Describe the gallery as it is now."""
        request = build(admin.GetGalleryRequest, gallery=self.name)
        return decode(GalleryInfo, self._transport.call("GetGallery", request))

    def enroll(
        self,
        subject: str,
        images: Images,
        *,
        metadata: Mapping[str, str] | None = None,
        new: bool = False,
        framing: str | None = None,
        box: Sequence[int] | None = None,
    ) -> Enrollment:
        """Add one image of a person, or several, all or nothing. `new` refuses a known name."""
        faces = self._transport.read(read_images, images, box, stacked=False)
        request = build(
            pb.EnrollRequest,
            gallery=self.name,
            subject=subject,
            images=faces,
            metadata=metadata,
            new=new,
            framing=framing_number(framing),
        )
        return decode(Enrollment, self._transport.call("Enroll", request, SLOW))

    def enroll_many(
        self, items: Iterable[bulk.EnrollItem], *, framing: str | None = None
    ) -> Iterator[EnrolledItem]:
        """Enrol (name, image[, metadata]) items as the results are read. A bad one fails alone."""
        return self._transport.bulk(bulk.enroll_many(self.name, items, framing))

    def identify(
        self,
        image: ImageInput,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        box: Sequence[int] | None = None,
        label: str = "",
    ) -> Identification:
        """Say who the main face is. A stranger, or no face, is an outcome and not an error."""
        face = self._transport.read(read_image, image, box)
        request = build(
            pb.IdentifyRequest,
            gallery=self.name,
            image=face,
            top_k=top_k,
            false_match_rate=false_match_rate,
            label=label,
        )
        return decode(Identification, self._transport.call("Identify", request, SLOW))

    def identify_faces(
        self,
        image: ImageInput,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        label: str = "",
    ) -> list[Identification]:
        """Say who each face in a photo is, giving a subject to at most one of them."""
        photo = self._transport.read(read_image, image)
        request = build(
            pb.IdentifyRequest,
            gallery=self.name,
            image=photo,
            top_k=top_k,
            false_match_rate=false_match_rate,
            label=label,
        )
        reply = self._transport.call("IdentifyFaces", request, SLOW)
        return [decode(Identification, face) for face in reply.faces]

    def identify_sequence(
        self,
        frames: Images,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        label: str = "",
    ) -> Identification:
        """Give one answer for several views of one person."""
        faces = self._transport.read(read_images, frames, stacked=True)
        request = build(
            pb.IdentifySequenceRequest,
            gallery=self.name,
            images=faces,
            top_k=top_k,
            false_match_rate=false_match_rate,
            label=label,
        )
        return decode(Identification, self._transport.call("IdentifySequence", request, SLOW))

    def identify_many(
        self,
        images: Images,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        all_faces: bool = False,
        label: str = "",
    ) -> Iterator[IdentifiedItem]:
        """Identify independent images as the results are read. A bad one fails alone."""
        options = build(
            pb.BulkIdentifyRequest,
            gallery=self.name,
            top_k=top_k,
            false_match_rate=false_match_rate,
            label=label,
            all_faces=all_faces,
        )
        return self._transport.bulk(bulk.identify_many(options, images))

    def watch(
        self,
        frames: Frames,
        *,
        arrivals: bool = False,
        label: str = "",
        false_match_rate: float | None = None,
        on_faces: OnFaces = None,
    ) -> Iterator[Visit]:
        """Follow the faces in one camera's (seconds, image) pairs, and yield each visit as it ends.

        With `arrivals`, a visit also comes as soon as it has a name, with `ended` false. `label`
        names the camera in sightings. `on_faces` is called with the visits in view, after each
        frame that the server looks at. An image of None says that time passes with no picture.
        """
        options = build(
            video_pb2.WatchRequest,
            gallery=self.name,
            label=label,
            false_match_rate=false_match_rate,
        )
        return self._transport.watch(options, frames, arrivals, on_faces)

    def verify(
        self,
        subject: str,
        image: ImageInput,
        *,
        false_match_rate: float | None = None,
        box: Sequence[int] | None = None,
        label: str = "",
    ) -> Verification:
        """Say whether the main face is this subject."""
        face = self._transport.read(read_image, image, box)
        request = build(
            pb.VerifyRequest,
            gallery=self.name,
            subject=subject,
            image=face,
            false_match_rate=false_match_rate,
            label=label,
        )
        return decode(Verification, self._transport.call("Verify", request, SLOW))

    def reconstruct(
        self, image: ImageInput, *, rank: Rank | None = None, box: Sequence[int] | None = None
    ) -> Reconstruction:
        """Project a face on the model's pixel basis and back, at its rank or a lower one."""
        face = self._transport.read(read_image, image, box)
        request = build(pb.ReconstructRequest, gallery=self.name, image=face, rank=sizes(rank))
        return decode(Reconstruction, self._transport.call("Reconstruct", request, SLOW))

    def project(self, image: ImageInput, *, box: Sequence[int] | None = None) -> FloatArray:
        """Return the features that a face is searched by, in the model's `feature_shape`."""
        face = self._transport.read(read_image, image, box)
        request = build(pb.ProjectRequest, gallery=self.name, image=face)
        return decode_array(self._transport.call("Project", request, SLOW).features)

    def subjects(
        self, name_contains: str = "", *, metadata: Mapping[str, str] | None = None
    ) -> Iterator[Subject]:
        """Go through the subjects, in the order of their first enrolment.

        `name_contains` keeps the names with that text in them, whatever the case and the accents.
        `metadata` keeps the subjects that have exactly these entries among theirs.
        """
        request = build(
            pb.ListSubjectsRequest,
            gallery=self.name,
            name_contains=name_contains,
            metadata=metadata,
        )
        return self._transport.pages("ListSubjects", request, "subjects", Subject)

    def subject(self, name: str) -> Subject:
        """Describe one subject."""
        request = build(pb.GetSubjectRequest, gallery=self.name, subject=name)
        return decode(Subject, self._transport.call("GetSubject", request))

    def rename_subject(self, name: str, new_name: str) -> Subject:
        """Give a subject a name that no other has."""
        request = build(pb.UpdateSubjectRequest, gallery=self.name, subject=name, name=new_name)
        return decode(Subject, self._transport.call("UpdateSubject", request))

    def set_metadata(self, name: str, metadata: Mapping[str, str]) -> Subject:
        """Replace all of a subject's metadata."""
        entries = None if metadata is None else build(pb.Metadata, entries=metadata)
        request = build(pb.UpdateSubjectRequest, gallery=self.name, subject=name, metadata=entries)
        return decode(Subject, self._transport.call("UpdateSubject", request))

    def merge_subjects(self, name: str, into: str) -> Subject:
        """Move one subject's samples and sightings to another, and return the one that remains."""
        request = build(pb.MergeSubjectsRequest, gallery=self.name, subject=name, into=into)
        return decode(Subject, self._transport.call("MergeSubjects", request, SLOW))

    def delete_subject(self, name: str) -> Erasure:
        """Erase a subject, its samples and sightings, and the models that were fitted on them."""
        request = build(pb.DeleteSubjectRequest, gallery=self.name, subject=name)
        return decode(Erasure, self._transport.call("DeleteSubject", request, SLOW))

    def delete_all_subjects(self) -> Erasure:
        """Erase every subject, sample, model and sighting, and keep the empty gallery."""
        request = build(pb.DeleteAllSubjectsRequest, gallery=self.name)
        return decode(Erasure, self._transport.call("DeleteAllSubjects", request, SLOW))

    def samples(self, subject: str | None = None) -> Iterator[Sample]:
        """Go through everyone's samples, or one subject's, in the order of their enrolment."""
        request = build(pb.ListSamplesRequest, gallery=self.name, subject=subject or "")
        return self._transport.pages("ListSamples", request, "samples", Sample)

    def sample(self, sample_id: int) -> Sample:
        """Return one sample with its pixels."""
        request = build(pb.GetSampleRequest, gallery=self.name, sample_id=sample_id)
        return decode(Sample, self._transport.call("GetSample", request))

    def move_sample(self, sample_id: int, subject: str) -> Sample:
        """Give a sample to another subject, enrolled or new. A subject left with none is gone."""
        request = build(
            pb.MoveSampleRequest, gallery=self.name, sample_id=sample_id, subject=subject
        )
        return decode(Sample, self._transport.call("MoveSample", request, SLOW))

    def delete_sample(self, sample_id: int) -> Erasure:
        """Erase a sample. Erasing a subject's last sample erases the subject."""
        request = build(pb.DeleteSampleRequest, gallery=self.name, sample_id=sample_id)
        return decode(Erasure, self._transport.call("DeleteSample", request, SLOW))

    def keep_sightings(self, days: float, *, limit: int | None = None) -> GalleryInfo:
        """Store each face that is decided, for so many days. 0 erases them all, and keeps none.

        Only the latest `limit` are kept. Unless it is given it stays as it is, at first 100,000.
        """
        request = build(
            sightings_pb2.KeepSightingsRequest, gallery=self.name, days=days, limit=limit
        )
        return decode(GalleryInfo, self._transport.call("KeepSightings", request, SLOW))

    def sightings(
        self,
        subject: str | None = None,
        *,
        since: Moment = None,
        until: Moment = None,
        label: str = "",
        known: bool | None = None,
        crops: bool = False,
    ) -> Iterator[Sighting]:
        """Go through the sightings, newest first: all, or those that pass every filter.

        `since` and `until` are datetimes or dates, in local time unless they say otherwise.
        `known` keeps those that have a subject or, if it is False, the unknown ones.
        """
        request = build(
            sightings_pb2.ListSightingsRequest,
            gallery=self.name,
            subject=subject or "",
            since=timestamp(since, "since"),
            until=timestamp(until, "until"),
            label=label,
            known=known,
            crops=crops,
        )
        return self._transport.pages("ListSightings", request, "sightings", Sighting)

    def sighting(self, sighting_id: int) -> Sighting:
        """Return one sighting with its crop."""
        request = build(
            sightings_pb2.GetSightingRequest, gallery=self.name, sighting_id=sighting_id
        )
        return decode(Sighting, self._transport.call("GetSighting", request))

    def delete_sighting(self, sighting_id: int) -> Erasure:
        """Erase one sighting."""
        request = build(
            sightings_pb2.DeleteSightingRequest, gallery=self.name, sighting_id=sighting_id
        )
        return decode(Erasure, self._transport.call("DeleteSighting", request))

    def move_sightings(self, sighting_ids: int | Iterable[int], subject: str | None) -> list[int]:
        """Give sightings to an enrolled subject or, with None, make them unknown. Enrol nothing.

        Return the id that each has now: one that became unknown has a new id.
        """
        request = build(
            sightings_pb2.MoveSightingsRequest,
            gallery=self.name,
            sighting_ids=ids(sighting_ids),
            subject=subject,
        )
        return list(self._transport.call("MoveSightings", request, SLOW).sighting_ids)

    def attendance(
        self, *, since: Moment = None, until: Moment = None, label: str = "", crops: bool = False
    ) -> Iterator[Attendance]:
        """Go through the subjects who were seen, each once, with the filters of `sightings`."""
        request = build(
            sightings_pb2.ListAttendanceRequest,
            gallery=self.name,
            since=timestamp(since, "since"),
            until=timestamp(until, "until"),
            label=label,
            crops=crops,
        )
        return self._transport.pages("ListAttendance", request, "subjects", Attendance)

    def unknown_groups(
        self, *, min_size: int = 2, sightings_per_group: int | None = None, crops: bool = False
    ) -> Groups:
        """Group the unknown sightings by person, and list the groups, largest first."""
        request = build(
            sightings_pb2.ListGroupsRequest,
            gallery=self.name,
            min_size=min_size,
            sightings_per_group=sightings_per_group or 0,
            crops=crops,
        )
        return groups(list(self._transport.replies("ListGroups", request, SLOW)))

    def unknown_group(self, group_id: int, *, crops: bool = False) -> Group:
        """Return one group, with the faces that it was listed with."""
        request = build(
            sightings_pb2.GetGroupRequest, gallery=self.name, group_id=group_id, crops=crops
        )
        return decode(Group, self._transport.call("GetGroup", request))

    def name_group(self, group_id: int, subject: str, *, new: bool = False) -> NamedGroup:
        """Enrol a few of a group's faces, and give it all a name. `new` refuses a known one."""
        request = build(
            sightings_pb2.NameGroupRequest,
            gallery=self.name,
            group_id=group_id,
            subject=subject,
            new=new,
        )
        return decode(NamedGroup, self._transport.call("NameGroup", request, SLOW))

    def remove_from_group(self, sighting_ids: int | Iterable[int]) -> None:
        """Take one face out of its group, or several. They join no group again."""
        request = build(
            sightings_pb2.RemoveFromGroupRequest, gallery=self.name, sighting_ids=ids(sighting_ids)
        )
        self._transport.call("RemoveFromGroup", request)

    def dismiss_group(self, group_id: int, *, erase: bool = False) -> int:
        """Stop listing a group, or `erase` its sightings. Return how many it had."""
        request = build(
            sightings_pb2.DismissGroupRequest, gallery=self.name, group_id=group_id, erase=erase
        )
        return int(self._transport.call("DismissGroup", request, SLOW).sightings)

    def audit(self) -> list[Finding]:
        """Look for mislabelled samples, one person under two names, and poor samples."""
        request = build(admin.AuditGalleryRequest, gallery=self.name)
        reply = self._transport.call("AuditGallery", request, SLOW)
        # On the wire, a distance of 0 looks the same as no distance.
        return [
            decode(Finding, finding, distance=finding.distance if finding.other_subject else None)
            for finding in reply.findings
        ]

    def convert(self) -> GalleryInfo:
        """Turn a cropped gallery into a photo one. This keeps its samples and erases its models."""
        request = build(admin.ConvertGalleryRequest, gallery=self.name)
        return decode(GalleryInfo, self._transport.call("ConvertGallery", request, SLOW))

    def train(
        self, *, activate: bool = True, progress: Progress = None, **recipe: Unpack[RecipeOptions]
    ) -> Model:
        """Train a model and wait for it. Interrupting the wait cancels the run."""
        return self._start_and_wait("Train", self._train_request(activate, recipe), progress)

    def start_training(self, *, activate: bool = True, **recipe: Unpack[RecipeOptions]) -> Run:
        """Start what `train` does, and return at once."""
        return decode(Run, self._transport.call("Train", self._train_request(activate, recipe)))

    def rollback(self, version: int | None = None, *, progress: Progress = None) -> Model:
        """Put a stored model in service, by default the previous one, for everyone now enrolled."""
        request = build(admin.ActivateModelRequest, gallery=self.name, version=version or 0)
        return self._start_and_wait("ActivateModel", request, progress)

    def wait(self, run_id: int, *, progress: Progress = None) -> Model:
        """Return a run's model, or raise its error. `progress` is called with each update."""
        request = build(
            admin.GetRunRequest, gallery=self.name, run_id=run_id, wait_seconds=_POLL_SECONDS
        )
        while True:
            run = decode(Run, self._transport.call("GetRun", request))
            if progress:
                progress(run)
            if run.done:
                break
        if run.model_version is None:
            raise run.error or FacespaceError(f"Run {run.id} ended as {run.state}. Train again.")
        return self.model(run.model_version)

    def runs(self) -> list[Run]:
        """List the latest runs, newest first."""
        request = build(admin.ListRunsRequest, gallery=self.name)
        reply = self._transport.call("ListRuns", request)
        return [decode(Run, run) for run in reply.runs]

    def run(self, run_id: int) -> Run:
        """Describe one run."""
        request = build(admin.GetRunRequest, gallery=self.name, run_id=run_id)
        return decode(Run, self._transport.call("GetRun", request))

    def cancel_run(self, run_id: int | None = None) -> Run:
        """Stop a run, by default the one under way. The old model goes on serving."""
        request = build(admin.CancelRunRequest, gallery=self.name, run_id=run_id or 0)
        return decode(Run, self._transport.call("CancelRun", request))

    def models(self) -> list[Model]:
        """List the stored models, newest first."""
        request = build(admin.ListModelsRequest, gallery=self.name)
        reply = self._transport.call("ListModels", request)
        return [decode(Model, model) for model in reply.models]

    def model(self, version: int | None = None) -> Model:
        """Describe one model."""
        request = build(admin.GetModelRequest, gallery=self.name, version=version or 0)
        return decode(Model, self._transport.call("GetModel", request))

    def basis(self, version: int | None = None, *, rank: Rank | None = None) -> Basis:
        """Return a model's mean, pixel bases and spectra, at its rank or a lower one."""
        request = build(
            admin.GetBasisRequest, gallery=self.name, version=version or 0, rank=sizes(rank)
        )
        return decode(Basis, self._transport.call("GetBasis", request, SLOW))

    def eigenfaces(self, version: int | None = None, *, count: int = 15) -> PIL.Image.Image:
        """Draw a model's mean face and its leading eigenfaces on one sheet."""
        request = build(
            admin.DrawEigenfacesRequest, gallery=self.name, version=version or 0, count=count
        )
        reply = self._transport.call("DrawEigenfaces", request, SLOW)
        return PIL.Image.fromarray(decode_array(reply.array))

    def report(self, version: int | None = None) -> str:
        """Return a model's report as one HTML page. It shows enrolled faces and names."""
        request = build(admin.RenderReportRequest, gallery=self.name, version=version or 0)
        return str(self._transport.call("RenderReport", request, SLOW).html)

    def _train_request(self, activate: bool, options: RecipeOptions) -> Message:
        fields: dict[str, Any] = {**options, "rank": sizes(options.get("rank"))}
        recipe = build(model_pb2.Recipe, **fields)
        return build(admin.TrainRequest, gallery=self.name, recipe=recipe, activate=activate)

    def _start_and_wait(self, method: str, request: Message, progress: Progress) -> Model:
        """Start a run and return its model. Cancel the run if the caller is interrupted."""
        run = None
        try:
            run = self._transport.call(method, request)
            return self.wait(run.id, progress=progress)
        except FacespaceError:
            raise
        except BaseException:
            with suppress(FacespaceError):
                if run is None:
                    # The run may have started. The same request id returns that run, not a new one.
                    run = self._transport.call(method, request)
                self.cancel_run(run.id)
            raise
