import asyncio
import io
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from facespace import AsyncClient, Client, DeadlineError, UnavailableError
from tests.people import enroll_vectors, vector
from tests.servers import Server, until


class Relay:
    """Passes bytes between clients and the real server, and fails on request as a network would."""

    def __init__(self, upstream):
        host, port = upstream.rsplit(":", 1)
        self.upstream = host, int(port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.cut_when = None  # Asked about each piece of a reply; it cuts once.
        self.cuts = self.replied = 0
        self.sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for end in (self.listener, *self.sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.upstream)
                self.sockets += near, far
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink, replying):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self.replied += replying * len(data)
                if replying and self.cut_when and self.cut_when(data):
                    self.cut_when, self.cuts = None, self.cuts + 1
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(client):
    relay = Relay(client.address)
    yield relay
    relay.close()


@pytest.fixture
def relayed(client, relay):
    with Client(relay.address, key=client.key) as relayed:
        yield relayed


def test_a_large_write_whose_reply_is_lost_is_made_once(relay, relayed):
    large = np.random.default_rng(0).random((300, 300), np.float32)
    gallery = relayed.create_gallery("large", framing="tensor")
    relay.cut_when = lambda data: b"Lovelace" in data
    done = gallery.enroll("Lovelace", large, new=True)
    assert (relay.cuts, done.samples[0].duplicate, gallery.info().samples) == (1, False, 1)


def blocking(address, key, items):
    with Client(address, key=key) as client:
        return list(client.gallery().enroll_many(items))


def awaiting(address, key, items):
    async def run():
        async with AsyncClient(address, key=key) as client:
            return [item async for item in client.gallery().enroll_many(items)]

    return asyncio.run(run())


@pytest.mark.parametrize("enroll_many", [blocking, awaiting])
def test_a_broken_stream_resends_what_was_not_answered(client, relay, enroll_many):
    relay.cut_when = lambda data: relay.replied > 2000
    results = enroll_many(relay.address, client.key, [(f"p{i}", vector(i, 0)) for i in range(1200)])
    assert relay.cuts == 1
    assert not any(result.sample.duplicate for result in results)
    stored = {sample.id: sample.subject for sample in client.gallery().samples()}
    assert {result.sample.sample_id: result.subject for result in results} == stored
    assert len(stored) == 1200


def test_a_broken_backup_starts_again_and_a_restore_is_made_once(client, relay, relayed):
    rows = np.random.default_rng(0).random((40, 20_000), np.float32)
    client.gallery("rows").enroll("Ada", list(rows))
    file = io.BytesIO()
    file.write(b"header")
    relay.cut_when = lambda data: relay.replied > 2 << 20
    assert relayed.backup(file) == len(file.getvalue()) - 6
    client.delete_gallery("rows")
    relay.cut_when = lambda data: b"rows" in data
    file.seek(6)
    assert relayed.restore(file).galleries == ("rows",)
    assert (relay.cuts, client.gallery("rows").info().samples) == (2, 40)


def test_a_restart_is_ridden_out(server):
    with server.client() as client, ThreadPoolExecutor() as pool:
        vectors = enroll_vectors(client, range(4))
        server.kill()
        answer = pool.submit(vectors.identify, vector(1, 0))
        server.start()
        assert answer.result().subject == "p1"


def test_addresses_take_turns_and_a_lost_one_is_not_missed(client, relay):
    other = Relay(client.address)
    addresses = [relay.address, other.address.replace("127.0.0.1", "localhost")]
    with Client(addresses, key=client.key) as both:
        for _ in range(100):
            both.server_info()
        assert min(relay.replied, other.replied) > 1000
        other.close()
        assert all(both.server_info() for _ in range(20))


@pytest.mark.long
def test_a_frozen_replica_is_left_for_another(tmp_path):
    """The frozen server keeps its connections open, so only a ping can show that it is gone."""
    frozen = Server(tmp_path / "frozen")
    with frozen, Server(tmp_path / "live", env={"FACESPACE_ADMIN_KEY": frozen.key}) as live:
        for server in (frozen, live):
            with server.client() as client:
                client.create_gallery(server.data.name)  # to tell which server answers
        addresses, options = [frozen.address, live.address], {"key": live.key, "timeout": 60}

        with Client(addresses, **options) as client, asyncio.Runner() as loop:
            async_client = AsyncClient(addresses, **options)

            def ask():
                return {client.galleries()[0].name for _ in range(4)}

            async def ask_async():
                return {(await async_client.galleries())[0].name for _ in range(4)}

            until(lambda: ask() == loop.run(ask_async()) == {"frozen", "live"})
            # gRPC's flow control also pings, just after a reply. That would stand in for keepalive.
            time.sleep(2)
            frozen.process.send_signal(signal.SIGSTOP)
            with ThreadPoolExecutor() as pool:
                answers = pool.submit(ask)
                assert loop.run(ask_async()) == answers.result() == {"live"}

            frozen.process.send_signal(signal.SIGCONT)
            until(lambda: ask() == loop.run(ask_async()) == {"frozen", "live"})
            loop.run(async_client.close())


def test_a_server_that_was_never_there_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with Client(address, key="k") as client:
            for call in (client.galleries, lambda: list(client.gallery().identify_many([b"x"]))):
                with pytest.raises(UnavailableError, match=f"{address}.*facespace serve"):
                    call()


def test_a_silent_server_meets_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
        with client, pytest.raises(DeadlineError, match=r"within 0\.2 s"):
            client.galleries()
