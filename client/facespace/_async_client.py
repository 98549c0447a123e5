"""The asyncio client."""

from collections.abc import AsyncIterator, Sequence
from typing import Self

import grpc

from facespace import _admin_calls as admin
from facespace._archives import Archive, downloading, uploading
from facespace._async_gallery import AsyncGallery
from facespace._async_transport import AsyncTransport
from facespace._base import BaseClient
from facespace._models import Rank
from facespace._records import AuditEvent, Erasure, GalleryInfo, Key, Restoration, ServerInfo
from facespace._settings import Settings


class AsyncClient(BaseClient[AsyncTransport]):
    """`Client` for asyncio: the same methods, which are documented there."""

    def _open(self, settings: Settings) -> AsyncTransport:
        return AsyncTransport(settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    @property
    def channel(self) -> grpc.aio.Channel:
        return self._transport.channel

    async def server_info(self) -> ServerInfo:
        return await self._transport.call(admin.server_info())

    def gallery(self, name: str = "default") -> AsyncGallery:
        return AsyncGallery(self._transport, name)

    async def create_gallery(
        self, name: str, *, framing: str | None = None, shape: Rank | None = None
    ) -> AsyncGallery:
        await self._transport.call(admin.create_gallery(name, framing, shape))
        return self.gallery(name)

    async def galleries(self) -> list[GalleryInfo]:
        return [gallery async for gallery in self._transport.pages(admin.galleries())]

    async def delete_gallery(self, name: str) -> Erasure:
        return await self._transport.call(admin.delete_gallery(name))

    async def create_key(
        self, name: str, scopes: Sequence[str], *, galleries: Sequence[str] = ()
    ) -> Key:
        return await self._transport.call(admin.create_key(name, scopes, galleries))

    async def keys(self) -> list[Key]:
        return await self._transport.call(admin.keys())

    async def revoke_key(self, key_id: int) -> Key:
        return await self._transport.call(admin.revoke_key(key_id))

    def audit_log(self, gallery: str | None = None) -> AsyncIterator[AuditEvent]:
        return self._transport.pages(admin.audit_log(gallery))

    async def backup(self, target: Archive, *, gallery: str | None = None) -> int:
        with downloading(target, gallery) as download:
            return await self._transport.backup(download)

    async def restore(
        self, source: Archive, *, replace: bool = False, keys: bool = False
    ) -> Restoration:
        with uploading(source, replace, keys) as upload:
            return await self._transport.restore(upload)
