"""Background tasks that repeat for as long as the server runs."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from facespace_server.logs import logging_errors


@contextmanager
def repeating(seconds_between: Mapping[Callable[[], object], float]) -> Iterator[None]:
    """Each task has a thread of its own, so that a slow one delays no other."""
    stop = threading.Event()

    def repeat(task: Callable[[], object], seconds: float) -> None:
        while not stop.wait(seconds):
            with logging_errors(task.__name__):
                task()

    threads = [
        threading.Thread(target=repeat, args=pair, name="periodic", daemon=True)
        for pair in seconds_between.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
