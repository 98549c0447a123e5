"""The blocking client."""

from collections.abc import Iterator, Sequence
from typing import Self

import grpc

from facespace import _admin_calls as admin
from facespace._archives import Archive, downloading, uploading
from facespace._base import BaseClient
from facespace._gallery import Gallery
from facespace._models import Rank
from facespace._records import AuditEvent, Erasure, GalleryInfo, Key, Restoration, ServerInfo
from facespace._settings import Settings
from facespace._transport import Transport
from facespace.v1.admin_pb2_grpc import AdminStub
from facespace.v1.recognition_pb2_grpc import RecognitionStub


class Client(BaseClient[Transport]):
    """A connection to a facespace server. Make one, and share it among threads."""

    def _open(self, settings: Settings) -> Transport:
        return Transport(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, and cancel the calls under way."""
        self._transport.close()

    @property
    def channel(self) -> grpc.Channel:
        """The gRPC channel, for health checks or reflection."""
        return self._transport.channel

    @property
    def recognition(self) -> RecognitionStub:
        """The raw stub: no key (see `metadata`), deadline, retry or translated error."""
        return RecognitionStub(self.channel)

    @property
    def admin(self) -> AdminStub:
        """The raw stub: no key (see `metadata`), deadline, retry or translated error."""
        return AdminStub(self.channel)

    def server_info(self) -> ServerInfo:
        """Say what the server is and has."""
        return self._transport.call(admin.server_info())

    def gallery(self, name: str = "default") -> Gallery:
        """Name a gallery, without a call. Its first enrolment creates it."""
        return Gallery(self._transport, name)

    def create_gallery(
        self, name: str, *, framing: str | None = None, shape: Rank | None = None
    ) -> Gallery:
        """Make an empty gallery: "photo", "cropped" or "tensor", or as its first images say."""
        self._transport.call(admin.create_gallery(name, framing, shape))
        return self.gallery(name)

    def galleries(self) -> list[GalleryInfo]:
        """Describe the galleries that the key may touch, oldest first."""
        return list(self._transport.pages(admin.galleries()))

    def delete_gallery(self, name: str) -> Erasure:
        """Erase a gallery with its subjects, samples and models."""
        return self._transport.call(admin.delete_gallery(name))

    def create_key(self, name: str, scopes: Sequence[str], *, galleries: Sequence[str] = ()) -> Key:
        """Make a key that may "identify", "enroll", "reconstruct" or "admin". Keep its `secret`."""
        return self._transport.call(admin.create_key(name, scopes, galleries))

    def keys(self) -> list[Key]:
        """List every key, revoked ones too."""
        return self._transport.call(admin.keys())

    def revoke_key(self, key_id: int) -> Key:
        """Refuse a key from now on."""
        return self._transport.call(admin.revoke_key(key_id))

    def audit_log(self, gallery: str | None = None) -> Iterator[AuditEvent]:
        """Go through what each key did, newest first."""
        return self._transport.pages(admin.audit_log(gallery))

    def backup(self, target: Archive, *, gallery: str | None = None) -> int:
        """Write an archive of everything, or of one gallery, and return its size in bytes."""
        with downloading(target, gallery) as download:
            return self._transport.backup(download)

    def restore(self, source: Archive, *, replace: bool = False, keys: bool = False) -> Restoration:
        """Load an archive, all or nothing. `replace` erases galleries of the same names."""
        with uploading(source, replace, keys) as upload:
            return self._transport.restore(upload)
