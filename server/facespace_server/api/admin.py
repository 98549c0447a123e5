"""The handlers of the Admin service. Its proto documents each call."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain

from facespace import RunState, limits
from facespace.errors import InvalidInputError, error_for
from facespace.v1 import access_pb2, gallery_pb2, media_pb2, model_pb2, recognition_pb2
from facespace.v1 import admin_pb2 as pb
from facespace_server.api import requests
from facespace_server.api.calls import Call
from facespace_server.api.keys import Keyring
from facespace_server.api.replies import next_page_token, reply
from facespace_server.galleries import audit, conversion
from facespace_server.galleries.backups import Backups
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.catalogue import Catalogue, GalleryListing
from facespace_server.galleries.erasure import Eraser
from facespace_server.galleries.model_export import ModelExporter
from facespace_server.imaging import Networks
from facespace_server.runs.plan import Rollback, Training
from facespace_server.runs.policy import RetrainingPolicy
from facespace_server.runs.queue import RunQueue
from facespace_server.runs.tasks import Tasks
from facespace_store import Store
from facespace_store.runs import RunRow

_LONGEST_WAIT = 5
_EIGENFACES, _MOST_EIGENFACES = 15, 256
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class AdminHandlers:
    store: Store
    networks: Networks
    cache: SnapshotCache
    catalogue: Catalogue
    eraser: Eraser
    exporter: ModelExporter
    backups: Backups
    queue: RunQueue
    policy: RetrainingPolicy
    keyring: Keyring
    http_url: str

    def get_server(self, call: Call, request: pb.GetServerRequest) -> pb.Server:
        self.networks.refresh()
        return pb.Server(
            version=version("facespace"),
            database=self.store.kind,
            detector=self.networks.detector,
            embedder=self.networks.embedder.name if self.networks.embedder else "",
            auto_retrain=self.policy.auto_retrain,
            http_url=self.http_url,
        )

    def create_gallery(self, call: Call, request: pb.CreateGalleryRequest) -> gallery_pb2.Gallery:
        framing, shape = requests.framing(request.framing), tuple(request.shape)
        return gallery_reply(
            self.catalogue.create_gallery(call.author, call.gallery, framing, shape)
        )

    def get_gallery(self, call: Call, request: pb.GetGalleryRequest) -> gallery_pb2.Gallery:
        return gallery_reply(self.catalogue.gallery(call.gallery))

    def list_galleries(
        self, call: Call, request: pb.ListGalleriesRequest
    ) -> pb.ListGalleriesResponse:
        page = requests.page(request)
        found = self.catalogue.list_galleries(page, only=call.key.galleries)
        token = next_page_token([each.row.id for each in found], page.size)
        return pb.ListGalleriesResponse(galleries=map(gallery_reply, found), next_page_token=token)

    def delete_gallery(
        self, call: Call, request: pb.DeleteGalleryRequest
    ) -> recognition_pb2.Erasure:
        return reply(recognition_pb2.Erasure, self.eraser.delete_gallery(call.author, call.gallery))

    def convert_gallery(self, call: Call, request: pb.ConvertGalleryRequest) -> gallery_pb2.Gallery:
        conversion.convert(self.store, self.networks, self.cache, call.author, call.gallery)
        return gallery_reply(self.catalogue.gallery(call.gallery))

    def audit_gallery(self, call: Call, request: pb.AuditGalleryRequest) -> pb.AuditGalleryResponse:
        snapshot = self.policy.snapshot_to_search(call.gallery, call.waiting_for_training)
        return reply(pb.AuditGalleryResponse, findings=audit.findings(self.store, snapshot))

    def train(self, call: Call, request: pb.TrainRequest) -> model_pb2.Run:
        activate = request.activate if request.HasField("activate") else True
        plan = Training(requests.recipe(request.recipe), activate)
        return _run(self.queue.request(call.author, call.gallery, plan))

    def activate_model(self, call: Call, request: pb.ActivateModelRequest) -> model_pb2.Run:
        return _run(self.queue.request(call.author, call.gallery, Rollback(request.version)))

    def get_run(self, call: Call, request: pb.GetRunRequest) -> model_pb2.Run:
        wait = min(request.wait_seconds, _LONGEST_WAIT) if request.wait_seconds > 0 else 0
        return _run(self.queue.get(call.gallery, request.run_id, wait))

    def list_runs(self, call: Call, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        return pb.ListRunsResponse(runs=map(_run, self.queue.latest(call.gallery)))

    def cancel_run(self, call: Call, request: pb.CancelRunRequest) -> model_pb2.Run:
        return _run(self.queue.cancel(call.author, call.gallery, request.run_id))

    def list_models(self, call: Call, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        listing = reply(pb.ListModelsResponse, models=self.exporter.describe_all(call.gallery))
        for model in listing.models:
            del model.report.known_distances[:], model.report.stranger_distances[:]
        return listing

    def get_model(self, call: Call, request: pb.GetModelRequest) -> model_pb2.Model:
        return reply(model_pb2.Model, self.exporter.describe(call.gallery, request.version))

    def get_basis(self, call: Call, request: pb.GetBasisRequest) -> pb.Basis:
        _, model = self.exporter.open(call.author, call.gallery, request.version)
        basis = model.basis_at(tuple(request.rank) or None)
        return reply(
            pb.Basis,
            mean=basis.mean,
            bases=[each for each in basis.bases if each is not None],
            spectra=[each for each in basis.spectra if each is not None],
        )

    def draw_eigenfaces(self, call: Call, request: pb.DrawEigenfacesRequest) -> media_pb2.Image:
        count = request.count if request.HasField("count") else _EIGENFACES
        if not count:
            raise InvalidInputError("count is 0. Ask for at least 1 eigenface.")
        limits.check("The picture", count, _MOST_EIGENFACES, "eigenfaces", "Ask for fewer.")
        _, model = self.exporter.open(call.author, call.gallery, request.version)
        return reply(media_pb2.Image, array=model.eigenfaces(count))

    def render_report(self, call: Call, request: pb.RenderReportRequest) -> pb.RenderReportResponse:
        gallery, model = self.exporter.open(call.author, call.gallery, request.version)
        title = f"{gallery.name}, model {request.version or gallery.model_version}"
        tasks = Tasks(self.store, self.networks, gallery)
        return pb.RenderReportResponse(html=tasks.report(model, title, call.check_active))

    def create_key(self, call: Call, request: pb.CreateKeyRequest) -> pb.CreateKeyResponse:
        scopes = [requests.SCOPES[scope] for scope in request.scopes if scope in requests.SCOPES]
        key, secret = self.keyring.create(call.author, request.name, scopes, request.galleries)
        return reply(pb.CreateKeyResponse, key=key, secret=secret)

    def get_own_key(self, call: Call, request: pb.GetOwnKeyRequest) -> access_pb2.Key:
        return reply(access_pb2.Key, call.key)

    def create_sign_in_code(self, call: Call, request: pb.CreateSignInCodeRequest) -> pb.SignInCode:
        code, expire_time = self.keyring.create_sign_in_code(call.key, call.authorization)
        return reply(pb.SignInCode, code=code, expire_time=expire_time, http_url=self.http_url)

    def sign_in(self, call: Call, request: pb.SignInRequest) -> pb.SessionKey:
        return reply(pb.SessionKey, self.keyring.sign_in(call.key, call.authorization))

    def sign_out(self, call: Call, request: pb.SignOutRequest) -> pb.SignOutResponse:
        self.keyring.sign_out(call.authorization)
        return pb.SignOutResponse()

    def list_keys(self, call: Call, request: pb.ListKeysRequest) -> pb.ListKeysResponse:
        return reply(pb.ListKeysResponse, keys=self.keyring.reload())

    def revoke_key(self, call: Call, request: pb.RevokeKeyRequest) -> access_pb2.Key:
        return reply(access_pb2.Key, self.keyring.revoke(call.author, request.key_id))

    def list_audit_events(
        self, call: Call, request: pb.ListAuditEventsRequest
    ) -> pb.ListAuditEventsResponse:
        page = requests.page(request)
        rows = self.catalogue.list_audit_events(call.gallery, page)
        token = next_page_token([row.id for row in rows], page.size)
        return reply(pb.ListAuditEventsResponse, events=rows, next_page_token=token)

    def backup(self, call: Call, request: pb.BackupRequest) -> Iterator[pb.BackupChunk]:
        for piece in self.backups.backup(call.author, call.gallery):
            for start in range(0, len(piece), _CHUNK_BYTES):
                yield pb.BackupChunk(data=piece[start : start + _CHUNK_BYTES])

    def restore(self, call: Call, stream: Iterator[pb.RestoreRequest]) -> pb.RestoreResponse:
        first = next(stream)
        pieces = (request.data for request in chain([first], stream))
        done = self.backups.restore(
            call.author, pieces, replace=first.replace, with_keys=first.keys
        )
        self.keyring.reload()
        return reply(pb.RestoreResponse, done)


def gallery_reply(listing: GalleryListing) -> gallery_pb2.Gallery:
    return reply(gallery_pb2.Gallery, listing.row._asdict() | listing._asdict())


def _run(row: RunRow) -> model_pb2.Run:
    return reply(
        model_pb2.Run,
        row,
        model_version=row.model_version if row.state == RunState.SUCCEEDED else 0,
        failure=error_for(row.reason, row.message) if row.reason else None,
    )
