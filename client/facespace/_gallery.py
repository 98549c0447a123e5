"""One gallery, through the blocking client."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Unpack

from facespace import _admin_calls as admin
from facespace import _bulk as bulk
from facespace import _recognition_calls as calls
from facespace._bulk import EnrollItem
from facespace._images import ImageInput, Images
from facespace._models import Basis, Model, Progress, Rank, RecipeOptions, Run
from facespace._records import Erasure, Finding, GalleryInfo, Sample, Subject
from facespace._requests import Call
from facespace._results import (
    EnrolledItem,
    Enrollment,
    Identification,
    IdentifiedItem,
    Reconstruction,
    Verification,
)
from facespace._transport import Transport
from facespace.errors import FacespaceError

if TYPE_CHECKING:
    import numpy as np
    import PIL.Image
    from numpy.typing import NDArray


class Gallery:
    """A named set of subjects.

    An image is a path, bytes, an open file, a PIL image, an array (colour is RGB) or a `Picture`.
    A `box` is (x, y, width, height). A `version` of None is the model that serves.
    """

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._transport = transport

    def __repr__(self) -> str:
        return f"<Gallery {self.name!r}>"

    def info(self) -> GalleryInfo:
        """Describe the gallery as it is now."""
        return self._transport.call(admin.gallery(self.name))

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
        return self._transport.call(
            calls.enroll(self.name, subject, images, metadata, new, framing, box)
        )

    def enroll_many(
        self, items: Iterable[EnrollItem], *, framing: str | None = None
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
    ) -> Identification:
        """Say who the main face is. A stranger, or no face, is an outcome and not an error."""
        return self._transport.call(calls.identify(self.name, image, top_k, false_match_rate, box))

    def identify_faces(
        self, image: ImageInput, *, top_k: int = 5, false_match_rate: float | None = None
    ) -> list[Identification]:
        """Say who each face in a photo is, giving a subject to at most one of them."""
        return self._transport.call(calls.identify_faces(self.name, image, top_k, false_match_rate))

    def identify_sequence(
        self, frames: Images, *, top_k: int = 5, false_match_rate: float | None = None
    ) -> Identification:
        """Give one answer for several views of one person."""
        return self._transport.call(
            calls.identify_sequence(self.name, frames, top_k, false_match_rate)
        )

    def identify_many(
        self,
        images: Images,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        all_faces: bool = False,
    ) -> Iterator[IdentifiedItem]:
        """Identify independent images as the results are read. A bad one fails alone."""
        return self._transport.bulk(
            bulk.identify_many(self.name, images, top_k, false_match_rate, all_faces)
        )

    def verify(
        self,
        subject: str,
        image: ImageInput,
        *,
        false_match_rate: float | None = None,
        box: Sequence[int] | None = None,
    ) -> Verification:
        """Say whether the main face is this subject."""
        return self._transport.call(calls.verify(self.name, subject, image, false_match_rate, box))

    def reconstruct(
        self, image: ImageInput, *, rank: Rank | None = None, box: Sequence[int] | None = None
    ) -> Reconstruction:
        """Project a face on the model's pixel basis and back, at its rank or a lower one."""
        return self._transport.call(calls.reconstruct(self.name, image, rank, box))

    def project(
        self, image: ImageInput, *, box: Sequence[int] | None = None
    ) -> NDArray[np.float32]:
        """Return the features that a face is searched by, in the model's `feature_shape`."""
        return self._transport.call(calls.project(self.name, image, box))

    def subjects(self) -> Iterator[Subject]:
        """Go through the subjects, in the order of their first enrolment."""
        return self._transport.pages(calls.subjects(self.name))

    def subject(self, name: str) -> Subject:
        """Describe one subject."""
        return self._transport.call(calls.subject(self.name, name))

    def rename_subject(self, name: str, new_name: str) -> Subject:
        """Give a subject a name that no other has."""
        return self._transport.call(calls.update_subject(self.name, name, new_name, None))

    def set_metadata(self, name: str, metadata: Mapping[str, str]) -> Subject:
        """Replace all of a subject's metadata."""
        return self._transport.call(calls.update_subject(self.name, name, None, metadata))

    def merge_subjects(self, name: str, into: str) -> Subject:
        """Move one subject's samples to another, and return the one that remains."""
        return self._transport.call(calls.merge_subjects(self.name, name, into))

    def delete_subject(self, name: str) -> Erasure:
        """Erase a subject, its samples, and the models that were fitted on them."""
        return self._transport.call(calls.delete_subject(self.name, name))

    def samples(self, subject: str | None = None) -> Iterator[Sample]:
        """Go through everyone's samples, or one subject's, in the order of their enrolment."""
        return self._transport.pages(calls.samples(self.name, subject))

    def sample(self, sample_id: int) -> Sample:
        """Return one sample with its pixels."""
        return self._transport.call(calls.sample(self.name, sample_id))

    def delete_sample(self, sample_id: int) -> Erasure:
        """Erase a sample. A subject goes with its last one."""
        return self._transport.call(calls.delete_sample(self.name, sample_id))

    def audit(self) -> list[Finding]:
        """Look for mislabelled samples, one person under two names, and poor samples."""
        return self._transport.call(admin.audit(self.name))

    def convert(self) -> GalleryInfo:
        """Make a cropped gallery a photo one, for good. Its samples stay, and its models go."""
        return self._transport.call(admin.convert(self.name))

    def train(
        self, *, activate: bool = True, progress: Progress = None, **recipe: Unpack[RecipeOptions]
    ) -> Model:
        """Train a model and wait for it. Interrupting the wait cancels the run."""
        return self._see_through(admin.train(self.name, activate, recipe), progress)

    def start_training(self, *, activate: bool = True, **recipe: Unpack[RecipeOptions]) -> Run:
        """Start what `train` does, and return at once."""
        return self._transport.call(admin.train(self.name, activate, recipe))

    def rollback(self, version: int | None = None, *, progress: Progress = None) -> Model:
        """Put a stored model in service, by default the previous one, for everyone now enrolled."""
        return self._see_through(admin.rollback(self.name, version), progress)

    def wait(self, run_id: int, *, progress: Progress = None) -> Model:
        """Return a run's model when it ends, or raise its error. `progress` sees it meanwhile."""
        while True:
            run = self._transport.call(admin.run(self.name, run_id, wait=True))
            if progress:
                progress(run)
            if run.done:
                return self._transport.call(admin.model_of(self.name, run))

    def runs(self) -> list[Run]:
        """List the latest runs, newest first."""
        return self._transport.call(admin.runs(self.name))

    def run(self, run_id: int) -> Run:
        """Describe one run."""
        return self._transport.call(admin.run(self.name, run_id))

    def cancel_run(self, run_id: int | None = None) -> Run:
        """Stop a run, by default the one under way. The old model goes on serving."""
        return self._transport.call(admin.cancel_run(self.name, run_id))

    def models(self) -> list[Model]:
        """List the stored models, newest first."""
        return self._transport.call(admin.models(self.name))

    def model(self, version: int | None = None) -> Model:
        """Describe one model."""
        return self._transport.call(admin.model(self.name, version))

    def basis(self, version: int | None = None, *, rank: Rank | None = None) -> Basis:
        """Return a model's mean, pixel bases and spectra, at its rank or a lower one."""
        return self._transport.call(admin.basis(self.name, version, rank))

    def eigenfaces(self, version: int | None = None, *, count: int = 15) -> PIL.Image.Image:
        """Draw a model's mean face and its leading eigenfaces on one sheet."""
        return self._transport.call(admin.eigenfaces(self.name, version, count))

    def report(self, version: int | None = None) -> str:
        """Return a model's report as one HTML page. It shows enrolled faces and names."""
        return self._transport.call(admin.report(self.name, version))

    def _see_through(self, start: Call[Run], progress: Progress) -> Model:
        run = None
        try:
            run = self._transport.call(start)
            return self.wait(run.id, progress=progress)
        except FacespaceError:
            raise
        except BaseException:
            with suppress(FacespaceError):
                # If the start was cut short, its request id gives the same run again.
                self.cancel_run((run or self._transport.call(start)).id)
            raise
