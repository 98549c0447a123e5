"""The parts put together, for `serve`, the demo, embedded mode and the tests alike."""

import math
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from facespace.errors import InvalidInputError, NotFoundError, StorageFullError, UnavailableError
from facespace.v1 import admin_pb2, recognition_pb2, sightings_pb2, video_pb2
from facespace_server import directory
from facespace_server.api.admin import AdminHandlers
from facespace_server.api.calls import Api
from facespace_server.api.keys import Keyring
from facespace_server.api.recognition import RecognitionHandlers
from facespace_server.api.sightings import SightingHandlers
from facespace_server.api.video import VideoHandlers
from facespace_server.galleries.backups import Backups
from facespace_server.galleries.cache import SnapshotCache
from facespace_server.galleries.catalogue import Catalogue
from facespace_server.galleries.enrolment import Enroller
from facespace_server.galleries.enrolment.warnings import EnrolmentChecker
from facespace_server.galleries.erasure import Eraser
from facespace_server.galleries.model_export import ModelExporter
from facespace_server.galleries.names import NameLookup
from facespace_server.galleries.search import Searcher
from facespace_server.galleries.sightings import Recorder
from facespace_server.galleries.sightings.erasure import SightingEraser
from facespace_server.galleries.sightings.groups import Grouper
from facespace_server.galleries.sightings.history import History
from facespace_server.galleries.sightings.naming import Namer
from facespace_server.imaging import Networks
from facespace_server.metrics import GalleryGauges, Metrics
from facespace_server.periodic import repeating
from facespace_server.runs.policy import RetrainingPolicy
from facespace_server.runs.queue import RunQueue
from facespace_server.transports.endpoint import Endpoint
from facespace_server.transports.grpc import GrpcServer
from facespace_store import Store, galleries, journal, models, open_store
from facespace_store.sqlite import FILE_NAME
lazy from facespace_server.transports.compreface.routes import CompreFaceApi
lazy from facespace_server.transports.http.console import ConsoleFiles
lazy from facespace_server.transports.http.rest import RestApi
lazy from facespace_server.transports.http.server import HttpServer

__all__ = ["Endpoint", "Service", "Settings", "replace_owner_key", "running"]


@dataclass(frozen=True)
class Settings:
    data: Path
    networks: Path | None = None
    database: str | None = field(default=None, repr=False)
    endpoint: Endpoint = field(default_factory=Endpoint)
    auto_retrain: bool = True
    cached_galleries: int = 100
    first_key: str | None = field(default=None, repr=False)  # Used if the store has no key yet.


@dataclass(frozen=True)
class Service:
    address: str
    http_url: str  # Empty if HTTP is off.
    metrics: Metrics


@contextmanager
def running(settings: Settings) -> Iterator[Service]:
    """The service, listening, with its galleries loaded. On the way out it drains."""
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
        cache = SnapshotCache(store, networks, settings.cached_galleries)
        cache.catch_up_all()
        metrics = Metrics(partial(_gauges, store))
        queue = stack.enter_context(closing(RunQueue(store, networks, cache)))
        with suppress(StorageFullError):  # It is tried again in the background.
            queue.adopt_orphans()
        policy = RetrainingPolicy(store, networks, cache, queue, auto_retrain=settings.auto_retrain)
        endpoint, http_url = settings.endpoint, ""
        if http_listener := endpoint.listen_for_http():
            port = stack.enter_context(http_listener).getsockname()[1]
            http_url = f"{'https' if endpoint.tls_cert else 'http'}://{endpoint.as_dialled(port)}"
        api = _api(
            stack, settings, http_url, store, networks, cache, keyring, queue, policy, metrics
        )
        stack.enter_context(repeating(_background_tasks(store, cache, keyring, queue, policy, api)))
        port = stack.enter_context(_transports(endpoint, http_listener, api, store))
        address_file = settings.data / directory.ADDRESS_FILE
        with suppress(OSError):  # A full disk must not keep the server from identifying.
            scheme = directory.TLS_PREFIX if endpoint.tls_cert else ""
            directory.write_line(address_file, scheme + endpoint.as_dialled(port))
        stack.callback(address_file.unlink, missing_ok=True)
        yield Service(f"{endpoint.bracketed_host}:{port}", http_url, metrics)


def replace_owner_key(settings: Settings) -> Path:
    """Revoke the first admin key, and write a new one to the file whose path this gives."""
    if not (settings.database or (settings.data / FILE_NAME).exists()):
        raise NotFoundError(f"There is no store in {settings.data}. Name the server's with --data.")
    with _store(settings) as store:
        Keyring(store).issue_owner_key(partial(_keep_key, settings), replace=True)
    return settings.data / directory.KEY_FILE


def _api(
    stack: ExitStack,
    settings: Settings,
    http_url: str,
    store: Store,
    networks: Networks,
    cache: SnapshotCache,
    keyring: Keyring,
    queue: RunQueue,
    policy: RetrainingPolicy,
    metrics: Metrics,
) -> Api:
    names, checker = NameLookup(), EnrolmentChecker(store, networks, cache)
    recorder = stack.enter_context(closing(Recorder(store, networks, metrics)))
    history = History(store, networks, cache, names, recorder)
    enroller = Enroller(store, networks, cache, names, checker)
    searcher = Searcher(store, networks, names, metrics, recorder)
    catalogue = Catalogue(store, cache, names, recorder)
    eraser = Eraser(store, cache, names, checker, SightingEraser(store, networks, cache, recorder))
    exporter, backups = ModelExporter(store, networks), Backups(store, cache, settings.data)
    video = stack.enter_context(closing(VideoHandlers(searcher, cache, policy)))
    upkeep = video.end_idle_watches, history.erase_expired, history.embed_some
    stack.enter_context(repeating(dict.fromkeys(upkeep, 5)))
    handlers = {
        video_pb2.DESCRIPTOR.services_by_name["Video"]: video,
        recognition_pb2.DESCRIPTOR.services_by_name["Recognition"]: RecognitionHandlers(
            networks, enroller, searcher, catalogue, eraser, exporter, policy
        ),
        sightings_pb2.DESCRIPTOR.services_by_name["Sightings"]: SightingHandlers(
            networks,
            catalogue,
            history,
            Grouper(store, networks, cache, recorder),
            Namer(store, networks, cache, names, enroller),
        ),
        admin_pb2.DESCRIPTOR.services_by_name["Admin"]: AdminHandlers(
            store,
            networks,
            cache,
            catalogue,
            eraser,
            exporter,
            backups,
            queue,
            policy,
            keyring,
            http_url,
        ),
    }
    return Api(store, cache, keyring, metrics, handlers)


@contextmanager
def _transports(
    endpoint: Endpoint, http_listener: socket.socket | None, api: Api, store: Store
) -> Iterator[int]:
    """Gives gRPC's port. On the way out, both transports drain at the same time."""

    def report_health() -> None:
        api.is_healthy = store.is_reachable()
        grpc.report_health(api.is_healthy)

    with ExitStack() as stack:
        grpc = stack.enter_context(closing(GrpcServer(endpoint, api)))
        if http_listener:
            console = ConsoleFiles(otherwise=RestApi(api).handle)
            handle = CompreFaceApi(api, otherwise=console.handle).handle
            stack.enter_context(closing(HttpServer(endpoint, http_listener, handle)))
            stack.callback(grpc.stop_listening)
        if store.shared:
            stack.enter_context(repeating({report_health: 1}))
        yield grpc.port


def _background_tasks(
    store: Store,
    cache: SnapshotCache,
    keyring: Keyring,
    queue: RunQueue,
    policy: RetrainingPolicy,
    api: Api,
) -> dict[Callable[[], object], float]:
    """Each with the seconds between its turns."""

    def finish_erasures() -> None:
        if not store.scrubbed:
            store.scrub()

    def forget_old_replies() -> None:
        with store.write() as db:
            journal.forget_old_replies(db)

    tasks: dict[Callable[[], object], float] = {
        queue.renew_leases: 1,
        queue.adopt_orphans: 2,
        policy.start_due_runs: 0.5,
        api.end_stalled_calls: 1,
        finish_erasures: 2,
        forget_old_replies: 600,
    }
    if store.shared:
        tasks |= {cache.catch_up_all: 1, keyring.reload: 1}
    return tasks


def _gauges(store: Store) -> list[GalleryGauges]:
    """Of every gallery, loaded or not. Empty while the database is down."""
    with suppress(UnavailableError), store.read() as db:
        trained = models.active_create_times(db)
        now = time.time()
        return [
            GalleryGauges(row.name, row.subjects, row.samples, now - trained.get(row.id, math.nan))
            for row in galleries.page(db)
        ]
    return []


def _store(settings: Settings) -> closing[Store]:
    directory.prepare(settings.data)
    return closing(open_store(settings.data, settings.database))


def _keep_key(settings: Settings, secret: str) -> None:
    directory.write_line(settings.data / directory.KEY_FILE, secret)
