"""A small gallery's Identify beside an empty gRPC call: latency, throughput, and under training."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import grpc
import numpy as np

from benchmarks.faces import orl_faces
from benchmarks.measure import Row, race, seconds
from benchmarks.serving import fill, serving
from tests.servers import free_port

CALLERS = 4


def serve_nothing(port: int) -> None:
    handlers = {"Call": grpc.unary_unary_rpc_method_handler(lambda request, context: b"")}
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("Empty", handlers)]
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


@contextmanager
def empty_call() -> Iterator[Callable[[bytes], bytes]]:
    port = free_port()
    process = get_context("spawn").Process(target=serve_nothing, args=(port,))
    process.start()
    try:
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            grpc.channel_ready_future(channel).result(60)
            yield channel.unary_unary("/Empty/Call")
    finally:
        process.kill()


def run() -> Iterator[Row]:
    enrolled, probes = orl_faces()
    files = [file for _, file in probes]
    with serving() as (_, client), empty_call() as empty, ThreadPoolExecutor(CALLERS) as threads:
        gallery = client.gallery("orl")
        fill(gallery, enrolled, "cropped")
        gallery.train(method="bdpca", rank=(18, 4))

        def ours(_: object = None) -> None:
            for file in files:
                gallery.identify(file)

        def theirs(_: object = None) -> None:
            for file in files:
                empty(file)

        peer = "an empty gRPC call"
        mine, other = race(ours, theirs, rounds=11)
        yield Row("BDPCA Identify of an ORL face as PNG", mine / 200, peer, other / 200, None)
        mine, other = race(
            lambda: list(threads.map(ours, range(CALLERS))),
            lambda: list(threads.map(theirs, range(CALLERS))),
            rounds=7,
        )
        calls = 200 * CALLERS
        yield Row(f"The same, per call, {CALLERS} callers", mine / calls, peer, other / calls, None)
        mine, other = race(
            lambda: list(gallery.identify_many(files * CALLERS)),
            lambda: list(threads.map(theirs, range(CALLERS))),
        )
        yield Row("The same, per image, in one stream", mine / calls, peer, other / calls, None)

        def p99(done: threading.Event) -> float:
            probes = itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(files))
            times = [seconds(lambda file=file: gallery.identify(file)) for file in probes]
            return float(np.percentile(times, 99))

        def during(work: Callable[[], object]) -> float:
            done = threading.Event()
            measured = threads.submit(p99, done)
            work()
            done.set()
            return measured.result()

        idle = during(lambda: time.sleep(3))
        busy = during(lambda: [gallery.train(method="bdpca", rank=(18, 4)) for _ in range(3)])
        yield Row("Its p99 during a retrain", busy, "its p99 when idle", idle, None)
