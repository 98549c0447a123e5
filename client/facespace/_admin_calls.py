"""The single calls of the Admin service, for both clients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from facespace import _replies as replies
from facespace._models import Basis, Model, Rank, RecipeOptions, Run
from facespace._recognition_calls import framing_value
from facespace._records import AuditEvent, Erasure, Finding, GalleryInfo, Key, ServerInfo
from facespace._requests import SLOW, Call, Page, build, request_id, sizes, wire_value
from facespace.errors import FacespaceError
from facespace.v1 import admin_pb2 as pb
from facespace.v1 import model_pb2

if TYPE_CHECKING:
    import PIL.Image

_POLL_SECONDS = 0.2


def server_info() -> Call[ServerInfo]:
    return Call("GetServer", pb.GetServerRequest(), replies.server)


def create_gallery(name: str, framing: str | None, shape: Rank | None) -> Call[GalleryInfo]:
    request = build(
        pb.CreateGalleryRequest,
        gallery=name,
        framing=framing_value(framing),
        shape=sizes(shape),
        request_id=request_id(),
    )
    return Call("CreateGallery", request, replies.gallery)


def gallery(name: str) -> Call[GalleryInfo]:
    return Call("GetGallery", build(pb.GetGalleryRequest, gallery=name), replies.gallery)


def galleries() -> Call[Page[GalleryInfo]]:
    return Call(
        "ListGalleries",
        pb.ListGalleriesRequest(),
        lambda m: ([*map(replies.gallery, m.galleries)], m.next_page_token),
    )


def delete_gallery(name: str) -> Call[Erasure]:
    request = build(pb.DeleteGalleryRequest, gallery=name, request_id=request_id())
    return Call("DeleteGallery", request, replies.erasure, SLOW)


def convert(gallery: str) -> Call[GalleryInfo]:
    request = build(pb.ConvertGalleryRequest, gallery=gallery, request_id=request_id())
    return Call("ConvertGallery", request, replies.gallery, SLOW)


def audit(gallery: str) -> Call[list[Finding]]:
    request = build(pb.AuditGalleryRequest, gallery=gallery)
    return Call("AuditGallery", request, lambda m: [*map(replies.finding, m.findings)], SLOW)


def train(gallery: str, activate: bool, recipe: RecipeOptions) -> Call[Run]:
    options: dict[str, Any] = {**recipe, "rank": sizes(recipe.get("rank"))}
    request = build(
        pb.TrainRequest,
        gallery=gallery,
        recipe=build(model_pb2.Recipe, **options),
        activate=activate,
        request_id=request_id(),
    )
    return Call("Train", request, replies.run)


def rollback(gallery: str, version: int | None) -> Call[Run]:
    request = build(
        pb.ActivateModelRequest, gallery=gallery, version=version or 0, request_id=request_id()
    )
    return Call("ActivateModel", request, replies.run)


def run(gallery: str, run_id: int, *, wait: bool = False) -> Call[Run]:
    seconds = _POLL_SECONDS if wait else 0
    request = build(pb.GetRunRequest, gallery=gallery, run_id=run_id, wait_seconds=seconds)
    return Call("GetRun", request, replies.run)


def model_of(gallery: str, ended: Run) -> Call[Model]:
    """Ask for the model that a run gave, or raise the error that it ended with."""
    if ended.model_version is None:
        raise ended.error or FacespaceError(f"Run {ended.id} ended as {ended.state}. Train again.")
    return model(gallery, ended.model_version)


def runs(gallery: str) -> Call[list[Run]]:
    request = build(pb.ListRunsRequest, gallery=gallery)
    return Call("ListRuns", request, lambda m: [*map(replies.run, m.runs)])


def cancel_run(gallery: str, run_id: int | None) -> Call[Run]:
    request = build(pb.CancelRunRequest, gallery=gallery, run_id=run_id or 0)
    return Call("CancelRun", request, replies.run)


def models(gallery: str) -> Call[list[Model]]:
    request = build(pb.ListModelsRequest, gallery=gallery)
    return Call("ListModels", request, lambda m: [*map(replies.model, m.models)])


def model(gallery: str, version: int | None) -> Call[Model]:
    request = build(pb.GetModelRequest, gallery=gallery, version=version or 0)
    return Call("GetModel", request, replies.model)


def basis(gallery: str, version: int | None, rank: Rank | None) -> Call[Basis]:
    request = build(pb.GetBasisRequest, gallery=gallery, version=version or 0, rank=sizes(rank))
    return Call("GetBasis", request, replies.basis, SLOW)


def eigenfaces(gallery: str, version: int | None, count: int) -> Call[PIL.Image.Image]:
    request = build(pb.DrawEigenfacesRequest, gallery=gallery, version=version or 0, count=count)
    return Call("DrawEigenfaces", request, replies.picture, SLOW)


def report(gallery: str, version: int | None) -> Call[str]:
    request = build(pb.RenderReportRequest, gallery=gallery, version=version or 0)
    return Call("RenderReport", request, lambda m: m.html, SLOW)


def create_key(name: str, scopes: Sequence[str], galleries: Sequence[str]) -> Call[Key]:
    request = build(
        pb.CreateKeyRequest,
        name=name,
        scopes=[wire_value("scope", scope, replies.SCOPES) for scope in _several(scopes)],
        galleries=_several(galleries),
        request_id=request_id(),
    )
    return Call("CreateKey", request, lambda m: replies.key(m.key, m.secret))


def keys() -> Call[list[Key]]:
    return Call("ListKeys", pb.ListKeysRequest(), lambda m: [*map(replies.key, m.keys)])


def revoke_key(key_id: int) -> Call[Key]:
    return Call("RevokeKey", build(pb.RevokeKeyRequest, key_id=key_id), replies.key)


def audit_log(gallery: str | None) -> Call[Page[AuditEvent]]:
    return Call(
        "ListAuditEvents",
        build(pb.ListAuditEventsRequest, gallery=gallery or ""),
        lambda m: ([*map(replies.audit_event, m.events)], m.next_page_token),
    )


def _several(words: Any) -> list[str]:
    return list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
