"""The part of a client that does not depend on how it waits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from facespace._settings import PemFile, Settings, settle

T = TypeVar("T")


class BaseClient(ABC, Generic[T]):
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
        self._settings = settle(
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
        self._transport = self._open(self._settings)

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
        return f"{type(self).__name__}({self.address!r})"

    @abstractmethod
    def _open(self, settings: Settings) -> T: ...
