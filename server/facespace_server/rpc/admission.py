"""How many calls are let in at once. The rest are shed before their messages are read."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue
from threading import get_ident

from facespace.errors import UnavailableError

CALLS = 96
WAITING = CALLS // 2
_SEARCHES = max(8, 2 * (os.cpu_count() or 1))
_OTHERS = max(4, os.cpu_count() or 1)
_STREAMS = 8
_PATIENCE_SECONDS = 10


class Gate:
    """Lets `size` threads through at a time, and refuses one that has waited `patience` seconds."""

    def __init__(self, size: int, what: str, patience: float = 0) -> None:
        self._refusal = f"The server is overloaded: its limit is {size} {what}. Try again shortly."
        self._patience = patience
        self._inside: set[int] = set()
        self._places: SimpleQueue[None] = SimpleQueue()  # Several times quicker than a Semaphore.
        for _ in range(size):
            self._places.put(None)

    def __enter__(self) -> None:
        try:
            self._places.get(timeout=self._patience)
        except Empty:
            raise UnavailableError(self._refusal) from None
        self._inside.add(get_ident())

    def __exit__(self, *_: object) -> None:
        self._inside.remove(get_ident())
        self._places.put(None)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Lend this thread's place, if it has one, to others."""
        with ExitStack() as back:
            if get_ident() in self._inside:
                self.__exit__()
                back.callback(self._inside.add, get_ident())
                back.callback(self._places.get)
            yield


class Admission:
    """Searches have a gate of their own, so that writes that queue for the database delay none."""

    def __init__(self) -> None:
        self.calls = Gate(CALLS, "calls under way")
        self.searches = Gate(_SEARCHES, "searches at work", _PATIENCE_SECONDS)
        self.others = Gate(_OTHERS, "such calls at work", _PATIENCE_SECONDS)
        self.streams = Gate(_STREAMS, "open streams")
        self._waiting = Gate(WAITING, "calls waiting for a training")

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For a wait on a training, which may be long and so must leave room for other calls."""
        with self._waiting, self.searches.aside(), self.others.aside():
            yield
