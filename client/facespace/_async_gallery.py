"""One gallery, through the asyncio client."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Unpack

from facespace import _admin_calls as admin
from facespace import _bulk as bulk
from facespace import _recognition_calls as calls
from facespace._async_transport import AsyncTransport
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
from facespace.errors import FacespaceError

if TYPE_CHECKING:
    import numpy as np
    import PIL.Image
    from numpy.typing import NDArray


class AsyncGallery:
    """`Gallery` for asyncio: the same methods, which are documented there."""

    def __init__(self, transport: AsyncTransport, name: str) -> None:
        self.name = name
        self._transport = transport

    def __repr__(self) -> str:
        return f"<AsyncGallery {self.name!r}>"

    async def info(self) -> GalleryInfo:
        return await self._transport.call(admin.gallery(self.name))

    async def enroll(
        self,
        subject: str,
        images: Images,
        *,
        metadata: Mapping[str, str] | None = None,
        new: bool = False,
        framing: str | None = None,
        box: Sequence[int] | None = None,
    ) -> Enrollment:
        return await self._transport.read_and_call(
            calls.enroll, self.name, subject, images, metadata, new, framing, box
        )

    def enroll_many(
        self, items: Iterable[EnrollItem], *, framing: str | None = None
    ) -> AsyncIterator[EnrolledItem]:
        return self._transport.bulk(bulk.enroll_many(self.name, items, framing))

    async def identify(
        self,
        image: ImageInput,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        box: Sequence[int] | None = None,
    ) -> Identification:
        return await self._transport.read_and_call(
            calls.identify, self.name, image, top_k, false_match_rate, box
        )

    async def identify_faces(
        self, image: ImageInput, *, top_k: int = 5, false_match_rate: float | None = None
    ) -> list[Identification]:
        return await self._transport.read_and_call(
            calls.identify_faces, self.name, image, top_k, false_match_rate
        )

    async def identify_sequence(
        self, frames: Images, *, top_k: int = 5, false_match_rate: float | None = None
    ) -> Identification:
        return await self._transport.read_and_call(
            calls.identify_sequence, self.name, frames, top_k, false_match_rate
        )

    def identify_many(
        self,
        images: Images,
        *,
        top_k: int = 5,
        false_match_rate: float | None = None,
        all_faces: bool = False,
    ) -> AsyncIterator[IdentifiedItem]:
        return self._transport.bulk(
            bulk.identify_many(self.name, images, top_k, false_match_rate, all_faces)
        )

    async def verify(
        self,
        subject: str,
        image: ImageInput,
        *,
        false_match_rate: float | None = None,
        box: Sequence[int] | None = None,
    ) -> Verification:
        return await self._transport.read_and_call(
            calls.verify, self.name, subject, image, false_match_rate, box
        )

    async def reconstruct(
        self, image: ImageInput, *, rank: Rank | None = None, box: Sequence[int] | None = None
    ) -> Reconstruction:
        return await self._transport.read_and_call(calls.reconstruct, self.name, image, rank, box)

    async def project(
        self, image: ImageInput, *, box: Sequence[int] | None = None
    ) -> NDArray[np.float32]:
        return await self._transport.read_and_call(calls.project, self.name, image, box)

    def subjects(self) -> AsyncIterator[Subject]:
        return self._transport.pages(calls.subjects(self.name))

    async def subject(self, name: str) -> Subject:
        return await self._transport.call(calls.subject(self.name, name))

    async def rename_subject(self, name: str, new_name: str) -> Subject:
        return await self._transport.call(calls.update_subject(self.name, name, new_name, None))

    async def set_metadata(self, name: str, metadata: Mapping[str, str]) -> Subject:
        return await self._transport.call(calls.update_subject(self.name, name, None, metadata))

    async def merge_subjects(self, name: str, into: str) -> Subject:
        return await self._transport.call(calls.merge_subjects(self.name, name, into))

    async def delete_subject(self, name: str) -> Erasure:
        return await self._transport.call(calls.delete_subject(self.name, name))

    def samples(self, subject: str | None = None) -> AsyncIterator[Sample]:
        return self._transport.pages(calls.samples(self.name, subject))

    async def sample(self, sample_id: int) -> Sample:
        return await self._transport.call(calls.sample(self.name, sample_id))

    async def delete_sample(self, sample_id: int) -> Erasure:
        return await self._transport.call(calls.delete_sample(self.name, sample_id))

    async def audit(self) -> list[Finding]:
        return await self._transport.call(admin.audit(self.name))

    async def convert(self) -> GalleryInfo:
        return await self._transport.call(admin.convert(self.name))

    async def train(
        self, *, activate: bool = True, progress: Progress = None, **recipe: Unpack[RecipeOptions]
    ) -> Model:
        return await self._see_through(admin.train(self.name, activate, recipe), progress)

    async def start_training(
        self, *, activate: bool = True, **recipe: Unpack[RecipeOptions]
    ) -> Run:
        return await self._transport.call(admin.train(self.name, activate, recipe))

    async def rollback(self, version: int | None = None, *, progress: Progress = None) -> Model:
        return await self._see_through(admin.rollback(self.name, version), progress)

    async def wait(self, run_id: int, *, progress: Progress = None) -> Model:
        while True:
            run = await self._transport.call(admin.run(self.name, run_id, wait=True))
            if progress:
                progress(run)
            if run.done:
                return await self._transport.call(admin.model_of(self.name, run))

    async def runs(self) -> list[Run]:
        return await self._transport.call(admin.runs(self.name))

    async def run(self, run_id: int) -> Run:
        return await self._transport.call(admin.run(self.name, run_id))

    async def cancel_run(self, run_id: int | None = None) -> Run:
        return await self._transport.call(admin.cancel_run(self.name, run_id))

    async def models(self) -> list[Model]:
        return await self._transport.call(admin.models(self.name))

    async def model(self, version: int | None = None) -> Model:
        return await self._transport.call(admin.model(self.name, version))

    async def basis(self, version: int | None = None, *, rank: Rank | None = None) -> Basis:
        return await self._transport.call(admin.basis(self.name, version, rank))

    async def eigenfaces(self, version: int | None = None, *, count: int = 15) -> PIL.Image.Image:
        return await self._transport.call(admin.eigenfaces(self.name, version, count))

    async def report(self, version: int | None = None) -> str:
        return await self._transport.call(admin.report(self.name, version))

    async def _see_through(self, start: Call[Run], progress: Progress) -> Model:
        run = None
        try:
            run = await self._transport.call(start)
            return await self.wait(run.id, progress=progress)
        except FacespaceError:
            raise
        except BaseException:
            with suppress(FacespaceError):
                await self.cancel_run((run or await self._transport.call(start)).id)
            raise
