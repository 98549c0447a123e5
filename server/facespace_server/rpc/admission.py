"""How many calls are let in at once. The rest are shed before their messages are read."""

import os
from queue import Empty, SimpleQueue

from facespace.errors import UnavailableError

AT_WORK = max(8, 2 * (os.cpu_count() or 1))
WAITING = 64
STREAMS = 8
CALLS = AT_WORK + WAITING + STREAMS
PATIENCE_SECONDS = 10


class Gate:
    """Lets `size` threads through at a time, and refuses one that has waited `patience` seconds."""

    def __init__(self, size: int, what: str, patience: float = 0) -> None:
        self._refusal = f"The server is overloaded: its limit is {size} {what}. Try again shortly."
        self._patience = patience
        self._places: SimpleQueue[None] = SimpleQueue()  # Several times quicker than a Semaphore.
        for _ in range(size):
            self._places.put(None)

    def __enter__(self) -> None:
        try:
            self._places.get(timeout=self._patience)
        except Empty:
            raise UnavailableError(self._refusal) from None

    def __exit__(self, *_: object) -> None:
        self._places.put(None)
