"""A few instances of something that only one thread may use at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from facespace_server.cores import usable_cores


class Pool[T]:
    """Makes instances as they are needed, and no more than the cores can keep busy."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._idle: list[T] = []
        self._places = threading.Semaphore(min(usable_cores(), 16))

    @contextmanager
    def borrow(self) -> Iterator[T]:
        with self._places:
            try:
                instance = self._idle.pop()
            except IndexError:
                instance = self._make()
            yield instance
            # After an exception the instance may be broken, so it is not put back.
            self._idle.append(instance)
