"""Generated from _client.py by `make stubs`. Do not edit."""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import TYPE_CHECKING, Self

import grpc

from facespace._generated.async_gallery import AsyncGallery
from facespace._messages import bulk, sightings
from facespace._messages.archives import ArchiveFile, downloading, uploading
from facespace._messages.images import ImageInput, Images, read_image
from facespace._messages.replies import decode
from facespace._messages.requests import build, framing_number, names, scope_numbers, sizes
from facespace._transport.aio import AsyncTransport
from facespace._transport.retries import SLOW
from facespace._transport.settings import PemFile, read_settings
from facespace._types.models import Rank
from facespace._types.records import (
    AuditEvent,
    Erasure,
    GalleryInfo,
    Key,
    Restoration,
    ServerInfo,
    SignInCode,
)
from facespace._types.results import Comparison, DetectedFace
from facespace._types.sightings import EmbeddedPhoto, Grouping
from facespace.v1 import admin_pb2 as pb
from facespace.v1 import recognition_pb2
from facespace.v1.sightings_pb2 import EmbedFacesRequest

if TYPE_CHECKING:
    from facespace.v1.admin_pb2_grpc import AdminAsyncStub
    from facespace.v1.recognition_pb2_grpc import RecognitionAsyncStub


class AsyncClient:
    """A connection to a facespace server. Make one, and share it among concurrent calls."""

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        key: str | None = None,
        timeout: float | None = None,
        tls: bool | None = None,
        ca_cert: PemFile = None,
        client_cert: PemFile = None,
        client_key: PemFile = None,
        server_name: str | None = None,
        allow_plaintext: bool | None = None,
    ) -> None:
        """Nothing is sent until the first call. Each argument has a FACESPACE_* variable.

        `address` is HOST:PORT, or several replicas to take turns among. `timeout` is the seconds
        that a call may take, retries included: by default 60, or 30 minutes if it may have to
        train. Any of the PEM files `ca_cert`, `client_cert` and `client_key` implies `tls`;
        `server_name` is the name in the server's certificate, if that is not its (first) host.
        Without TLS, a key goes only to loopback unless `allow_plaintext`.
        """
        self._settings = read_settings(
            address,
            key,
            timeout,
            tls,
            ca_cert,
            client_cert,
            client_key,
            server_name,
            allow_plaintext,
        )
        self._transport = AsyncTransport(self._settings)

    @property
    def address(self) -> str:
        return self._settings.address

    @property
    def key(self) -> str | None:
        return self._settings.key

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        """What a call on a raw stub has to pass as `metadata=`."""
        return self._settings.metadata

    def __repr__(self) -> str:
        return f"AsyncClient({self.address!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connection, and cancel the calls under way."""
        await self._transport.close()

    @property
    def channel(self) -> grpc.aio.Channel:
        """The gRPC channel, for health checks or reflection."""
        return self._transport.channel

    @property
    def recognition(self) -> RecognitionAsyncStub:
        """The raw stub: no key (see `metadata`), deadline, retry or translated error."""
        return self._transport.recognition

    @property
    def admin(self) -> AdminAsyncStub:
        """The raw stub: no key (see `metadata`), deadline, retry or translated error."""
        return self._transport.admin

    async def server_info(self) -> ServerInfo:
        """Say what the server is and has."""
        return decode(ServerInfo, await self._transport.call("GetServer", pb.GetServerRequest()))

    async def detect(self, image: ImageInput) -> list[DetectedFace]:
        """Find every face in a photo, the most prominent first. Nothing is stored."""
        request = recognition_pb2.DetectRequest(image=await self._transport.read(read_image, image))
        reply = await self._transport.call("Detect", request)
        return [decode(DetectedFace, face) for face in reply.faces]

    async def compare(
        self, first: ImageInput, second: ImageInput, *, false_match_rate: float | None = None
    ) -> Comparison:
        """Say whether two photos show one person. Nothing is stored.

        Each photo's main face is taken; `Picture(image, box)` picks another. By default about
        1 pair of different people in 1,000 matches.
        """
        request = build(
            recognition_pb2.CompareRequest,
            first=await self._transport.read(read_image, first),
            second=await self._transport.read(read_image, second),
            false_match_rate=false_match_rate,
        )
        return decode(Comparison, await self._transport.call("Compare", request))

    def embed_faces(self, photos: Images, *, crops: bool = False) -> AsyncIterator[EmbeddedPhoto]:
        """Find every face in each photo, for `group_faces`. A bad photo fails alone."""
        return self._transport.bulk(bulk.embed_faces(build(EmbedFacesRequest, crops=crops), photos))

    async def group_faces(self, photos: Iterable[EmbeddedPhoto]) -> Grouping:
        """Group the faces that `embed_faces` found by person. Neither call stores anything."""
        photos = sightings.listed(photos)
        reply = await self._transport.call("GroupFaces", sightings.grouping_request(photos), SLOW)
        return sightings.grouping(photos, reply)

    def gallery(self, name: str = "default") -> AsyncGallery:
        """Return a handle on a gallery. Nothing is sent: its first enrolment creates it."""
        return AsyncGallery(self._transport, name)

    async def create_gallery(
        self, name: str, *, framing: str | None = None, shape: Rank | None = None
    ) -> AsyncGallery:
        """Make an empty gallery. `framing` is "photo", "cropped", "tensor", or None to detect."""
        request = build(
            pb.CreateGalleryRequest,
            gallery=name,
            framing=framing_number(framing),
            shape=sizes(shape),
        )
        await self._transport.call("CreateGallery", request)
        return self.gallery(name)

    async def galleries(self) -> list[GalleryInfo]:
        """Describe the galleries that the key may touch, oldest first."""
        request = pb.ListGalleriesRequest()
        return [
            item
            async for item in self._transport.pages(
                "ListGalleries", request, "galleries", GalleryInfo
            )
        ]

    async def delete_gallery(self, name: str) -> Erasure:
        """Erase a gallery with its subjects, samples, models and sightings."""
        request = build(pb.DeleteGalleryRequest, gallery=name)
        return decode(Erasure, await self._transport.call("DeleteGallery", request, SLOW))

    async def create_key(
        self, name: str, scopes: Sequence[str], *, galleries: Sequence[str] = ()
    ) -> Key:
        """Make a key with some of the scopes in `Scope`, such as "identify". Keep its `secret`."""
        request = build(
            pb.CreateKeyRequest, name=name, scopes=scope_numbers(scopes), galleries=names(galleries)
        )
        reply = await self._transport.call("CreateKey", request)
        return decode(Key, reply.key, secret=reply.secret)

    async def own_key(self) -> Key:
        """Describe the key that this client uses. Any key may ask."""
        return decode(Key, await self._transport.call("GetOwnKey", pb.GetOwnKeyRequest()))

    async def create_sign_in_code(self) -> SignInCode:
        """Make a code with which a browser can act as this key: see `facespace console`."""
        request = pb.CreateSignInCodeRequest()
        return decode(SignInCode, await self._transport.call("CreateSignInCode", request))

    async def keys(self) -> list[Key]:
        """List every key, revoked ones too."""
        reply = await self._transport.call("ListKeys", pb.ListKeysRequest())
        return [decode(Key, key) for key in reply.keys]

    async def revoke_key(self, key_id: int) -> Key:
        """Refuse a key from now on."""
        request = build(pb.RevokeKeyRequest, key_id=key_id)
        return decode(Key, await self._transport.call("RevokeKey", request))

    def audit_log(self, gallery: str | None = None) -> AsyncIterator[AuditEvent]:
        """Go through what each key did, newest first."""
        request = build(pb.ListAuditEventsRequest, gallery=gallery or "")
        return self._transport.pages("ListAuditEvents", request, "events", AuditEvent)

    async def backup(self, target: ArchiveFile, *, gallery: str | None = None) -> int:
        """Write an archive of everything, or of one gallery, and return its size in bytes."""
        with downloading(target, gallery) as download:
            return await self._transport.backup(download)

    async def restore(
        self, source: ArchiveFile, *, replace: bool = False, keys: bool = False
    ) -> Restoration:
        """Load an archive, all or nothing. `replace` erases galleries of the same names."""
        with uploading(source, replace, keys) as upload:
            return decode(Restoration, await self._transport.restore(upload))
