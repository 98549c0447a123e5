"""The parts put together, for `serve`, the demo, embedded mode and the tests alike."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from facespace.errors import InvalidInputError, NotFoundError, StorageFullError
from facespace.v1 import admin_pb2, recognition_pb2
from facespace_server import directory
from facespace_server.galleries.caretaker import Caretaker
from facespace_server.galleries.crew import Crew
from facespace_server.galleries.live import Live
from facespace_server.galleries.searching import Searcher
from facespace_server.galleries.trainer import Trainer
from facespace_server.imaging import Networks
from facespace_server.metrics import Metrics
from facespace_server.rpc.admin import Admin
from facespace_server.rpc.admission import Admission
from facespace_server.rpc.dispatch import Dispatcher
from facespace_server.rpc.keyring import Keyring
from facespace_server.rpc.listening import Endpoint, Listener
from facespace_server.rpc.recognition import Recognition
from facespace_store import Store, open_store
from facespace_store.sqlite import FILE_NAME

__all__ = ["Endpoint", "Service", "Settings", "replace_owner_key", "running"]


@dataclass(frozen=True)
class Settings:
    data: Path
    networks: Path | None = None
    database: str | None = field(default=None, repr=False)
    endpoint: Endpoint = field(default_factory=Endpoint)
    auto_retrain: bool = True
    first_key: str | None = field(default=None, repr=False)  # Used if the store has no key yet.


@dataclass(frozen=True)
class Service:
    address: str
    metrics: Metrics


@contextmanager
def running(settings: Settings) -> Iterator[Service]:
    """The service, listening, with every gallery loaded. On the way out it drains."""
    key = settings.first_key
    if key and not re.fullmatch(r"[!-~]{32,}", key):
        raise InvalidInputError(
            "The first admin key must be one word of at least 32 random ASCII characters. "
            "Make one with `openssl rand -hex 32`."
        )
    networks = Networks(settings.networks and settings.networks.absolute())
    networks.refresh()
    with ExitStack() as stack:
        store = stack.enter_context(_store(settings))
        keyring = Keyring(store)
        keyring.issue_owner_key(partial(_keep_key, settings), secret=key)
        live = Live(store, networks)
        live.follow()
        metrics = Metrics(live.gauges)
        trainer = Trainer(store, stack.enter_context(closing(Crew(live))))
        with suppress(StorageFullError):  # The caretaker tries again.
            trainer.adopt_orphans()
        auto_retrain = settings.auto_retrain
        stack.enter_context(closing(Caretaker(live, trainer, auto_retrain=auto_retrain)))
        admission = Admission()
        searcher = Searcher(live, trainer, metrics, admission.aside, auto_retrain=auto_retrain)
        servicers = {
            recognition_pb2.DESCRIPTOR.services_by_name["Recognition"]: Recognition(live, searcher),
            admin_pb2.DESCRIPTOR.services_by_name["Admin"]: Admin(
                live, searcher, trainer, keyring, settings.data, auto_retrain
            ),
        }
        dispatcher = Dispatcher(live, keyring, metrics, admission)
        listener = Listener(settings.endpoint, dispatcher, servicers)
        stack.callback(listener.close)
        address_file = settings.data / directory.ADDRESS_FILE
        with suppress(OSError):  # A full disk must not keep the server from identifying.
            directory.write_line(address_file, _as_dialled(listener.address, settings.endpoint))
        stack.callback(address_file.unlink, missing_ok=True)
        yield Service(listener.address, metrics)


def replace_owner_key(settings: Settings) -> Path:
    """Revoke the first admin key, and write a new one to the file whose path this gives."""
    if not (settings.database or (settings.data / FILE_NAME).exists()):
        raise NotFoundError(f"There is no store in {settings.data}. Name the server's with --data.")
    with _store(settings) as store:
        Keyring(store).issue_owner_key(partial(_keep_key, settings), replace=True)
    return settings.data / directory.KEY_FILE


def _store(settings: Settings) -> closing[Store]:
    directory.prepare(settings.data)
    return closing(open_store(settings.data, settings.database))


def _keep_key(settings: Settings, secret: str) -> None:
    directory.write_line(settings.data / directory.KEY_FILE, secret)


def _as_dialled(address: str, endpoint: Endpoint) -> str:
    """How a caller on this machine reaches a server that may be listening everywhere."""
    host, _, port = address.rpartition(":")
    scheme = directory.TLS_PREFIX if endpoint.tls_cert else ""
    return f"{scheme}{'localhost' if host in ('0.0.0.0', '[::]') else host}:{port}"
