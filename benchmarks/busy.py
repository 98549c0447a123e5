"""Training on two cores that six other processes keep busy, beside its fair share of them."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from benchmarks.faces import orl_faces
from benchmarks.measure import Row, seconds
from benchmarks.serving import fill, serving
from tests import datasets
from tests.servers import FACESPACE

BUSY_PROCESSES = 6
ROUNDS = 3


@contextmanager
def busy_processes() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(BUSY_PROCESSES):
            process = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(process.kill)
        yield


def compare(what: str, training_seconds: Callable[[], float], cores: int) -> Row:
    quiet, busy = [], []
    for _ in range(ROUNDS):
        quiet.append(training_seconds())
        with busy_processes():
            busy.append(training_seconds())
    fair = statistics.median(quiet) * (BUSY_PROCESSES + 1) / cores
    what = f"Training beside six busy processes, {what}"
    return Row(what, statistics.median(busy), "its fair share", fair, 0.5)


def evaluate() -> float:
    """The time that the command reports for its default training of ORL."""
    options = ["--method", "auto", "--split", "first", "--enroll", "5", "--no-open-set", "--json"]
    command = [*FACESPACE, "evaluate", datasets.folder("orl"), *options]
    [result] = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)[
        "results"
    ]
    return result["training_seconds"]


def run() -> Iterator[Row]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)  # Every process that this one starts inherits it.
    yield compare("`evaluate`", evaluate, len(cores))
    with serving() as (_, client):
        gallery = client.gallery("orl")
        fill(gallery, orl_faces()[0], "cropped")
        gallery.train()
        yield compare("in a server", lambda: seconds(gallery.train), len(cores))
