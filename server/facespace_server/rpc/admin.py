"""The Admin service. protos/facespace/v1/admin.proto documents each call."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from facespace import arrays, limits
from facespace.errors import InvalidInputError
from facespace.v1 import access_pb2, gallery_pb2, media_pb2, model_pb2, recognition_pb2
from facespace.v1 import admin_pb2 as pb
from facespace_server.galleries import backups, conversion, curation, erasure, inspection
from facespace_server.galleries.live import Live
from facespace_server.galleries.searching import Searcher
from facespace_server.galleries.trainer import Trainer
from facespace_server.rpc import replies, requests
from facespace_server.rpc.dispatch import Call
from facespace_server.rpc.keyring import Keyring
from facespace_store import Transaction, galleries, journal, keys, models, runs
from facespace_store.galleries import GalleryRow
from facespace_subspace import SubspaceError

_LONGEST_WAIT = 5
_EIGENFACES, _MOST_EIGENFACES = 15, 256
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Admin:
    live: Live
    searcher: Searcher
    trainer: Trainer
    keyring: Keyring
    directory: Path
    auto_retrain: bool

    def get_server(self, call: Call, request: pb.GetServerRequest) -> pb.Server:
        networks = self.live.networks
        networks.refresh()
        return pb.Server(
            version=version("facespace"),
            database=self.live.store.kind,
            detector=networks.detector,
            embedder=networks.embedder.name if networks.embedder else "",
            auto_retrain=self.auto_retrain,
        )

    def create_gallery(self, call: Call, request: pb.CreateGalleryRequest) -> gallery_pb2.Gallery:
        framing, shape = requests.framing(request.framing), tuple(request.shape)
        curation.create_gallery(self.live, call.author, call.gallery, framing, shape)
        return self.get_gallery(call, pb.GetGalleryRequest())

    def get_gallery(self, call: Call, request: pb.GetGalleryRequest) -> gallery_pb2.Gallery:
        with self.live.store.read() as db:
            return self._gallery(db, galleries.get(db, call.gallery))

    def list_galleries(
        self, call: Call, request: pb.ListGalleriesRequest
    ) -> pb.ListGalleriesResponse:
        after, size = requests.page(request)
        with self.live.store.read() as db:
            rows = galleries.page(db, after, size, only=call.key.galleries)
            return pb.ListGalleriesResponse(
                galleries=[self._gallery(db, row) for row in rows],
                next_page_token=replies.next_page(rows, size),
            )

    def delete_gallery(
        self, call: Call, request: pb.DeleteGalleryRequest
    ) -> recognition_pb2.Erasure:
        done = erasure.delete_gallery(self.live, call.author, call.gallery)
        return recognition_pb2.Erasure(**done._asdict())

    def convert_gallery(self, call: Call, request: pb.ConvertGalleryRequest) -> gallery_pb2.Gallery:
        conversion.convert(self.live, call.author, call.gallery)
        return self.get_gallery(call, pb.GetGalleryRequest())

    def audit_gallery(self, call: Call, request: pb.AuditGalleryRequest) -> pb.AuditGalleryResponse:
        findings = self.searcher.audit(call.gallery)
        return pb.AuditGalleryResponse(findings=map(replies.finding, findings))

    def train(self, call: Call, request: pb.TrainRequest) -> model_pb2.Run:
        recipe = requests.recipe(request.recipe)
        activate = request.activate or not request.HasField("activate")
        return replies.run(self.trainer.train(call.author, call.gallery, recipe, activate=activate))

    def activate_model(self, call: Call, request: pb.ActivateModelRequest) -> model_pb2.Run:
        return replies.run(self.trainer.activate(call.author, call.gallery, request.version))

    def get_run(self, call: Call, request: pb.GetRunRequest) -> model_pb2.Run:
        wait = min(request.wait_seconds, _LONGEST_WAIT) if request.wait_seconds > 0 else 0
        return replies.run(self.trainer.get(call.gallery, request.run_id, wait))

    def list_runs(self, call: Call, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
        with self.live.store.read() as db:
            rows = runs.latest(db, galleries.get(db, call.gallery))
        return pb.ListRunsResponse(runs=map(replies.run, rows))

    def cancel_run(self, call: Call, request: pb.CancelRunRequest) -> model_pb2.Run:
        return replies.run(self.trainer.cancel(call.author, call.gallery, request.run_id))

    def list_models(self, call: Call, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        with self.live.store.read() as db:
            gallery = galleries.get(db, call.gallery)
            states = [state for state in models.states(db, gallery).values() if state.listed]
            reply = pb.ListModelsResponse(models=[_model(db, gallery, state) for state in states])
        for model in reply.models:
            del model.report.known_distances[:], model.report.stranger_distances[:]
        return reply

    def get_model(self, call: Call, request: pb.GetModelRequest) -> model_pb2.Model:
        with self.live.store.read() as db:
            gallery = galleries.get(db, call.gallery)
            return _model(db, gallery, inspection.listed_model(db, gallery, request.version))

    def get_basis(self, call: Call, request: pb.GetBasisRequest) -> pb.Basis:
        basis = inspection.open_model(self.live, call.author, call.gallery, request.version).basis
        try:
            basis = basis.truncate(tuple(request.rank)) if request.rank else basis
        except SubspaceError as error:
            raise InvalidInputError(str(error)) from None
        return pb.Basis(
            mean=arrays.to_message(basis.mean),
            bases=[arrays.to_message(each) for each in basis.bases if each is not None],
            spectra=[arrays.to_message(each) for each in basis.spectra if each is not None],
        )

    def draw_eigenfaces(self, call: Call, request: pb.DrawEigenfacesRequest) -> media_pb2.Image:
        count = request.count if request.HasField("count") else _EIGENFACES
        if not count:
            raise InvalidInputError("count is 0. Ask for at least 1 eigenface.")
        limits.check("The picture", count, _MOST_EIGENFACES, "eigenfaces", "Ask for fewer.")
        model = inspection.open_model(self.live, call.author, call.gallery, request.version)
        return media_pb2.Image(array=arrays.to_message(model.eigenfaces(count)))

    def render_report(self, call: Call, request: pb.RenderReportRequest) -> pb.RenderReportResponse:
        html = inspection.render_report(self.live, call.author, call.gallery, request.version)
        return pb.RenderReportResponse(html=html)

    def create_key(self, call: Call, request: pb.CreateKeyRequest) -> pb.CreateKeyResponse:
        scopes = filter(None, map(replies.scope_name, request.scopes))
        key, secret = self.keyring.create(call.author, request.name, scopes, request.galleries)
        return pb.CreateKeyResponse(key=replies.key(key), secret=secret)

    def list_keys(self, call: Call, request: pb.ListKeysRequest) -> pb.ListKeysResponse:
        with self.live.store.read() as db:
            return pb.ListKeysResponse(keys=map(replies.key, keys.each(db)))

    def revoke_key(self, call: Call, request: pb.RevokeKeyRequest) -> access_pb2.Key:
        return replies.key(self.keyring.revoke(call.author, request.key_id))

    def list_audit_events(
        self, call: Call, request: pb.ListAuditEventsRequest
    ) -> pb.ListAuditEventsResponse:
        before, size = requests.page(request)
        with self.live.store.read() as db:
            gallery_id = galleries.get(db, call.gallery).id if call.gallery else None
            rows = journal.page(db, before, size, gallery_id)
        return pb.ListAuditEventsResponse(
            events=map(replies.event, rows), next_page_token=replies.next_page(rows, size)
        )

    def backup(self, call: Call, request: pb.BackupRequest) -> Iterator[pb.BackupChunk]:
        for piece in backups.backup(self.live, call.author, call.gallery):
            for start in range(0, len(piece), _CHUNK_BYTES):
                yield pb.BackupChunk(data=piece[start : start + _CHUNK_BYTES])

    def restore(self, call: Call, stream: Iterator[pb.RestoreRequest]) -> pb.RestoreResponse:
        first = next(stream)
        names, keys_added = backups.restore(
            self.live,
            call.author,
            (request.data for request in chain([first], stream)),
            self.directory,
            replace=first.replace,
            with_keys=first.keys,
        )
        self.keyring.reload()
        return pb.RestoreResponse(galleries=names, keys=keys_added)

    def _gallery(self, db: Transaction, row: GalleryRow) -> gallery_pb2.Gallery:
        pending = erasure.pending(self.live.store, db, row)
        return replies.gallery(row, erasure_pending=pending, run=runs.under_way(db, row))


def _model(db: Transaction, gallery: GalleryRow, state: models.State) -> model_pb2.Model:
    return replies.model(gallery, state, models.document(db, gallery, state.version))
