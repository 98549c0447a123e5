"""A ceiling on the pixels that all threads together hold decoded."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """Lends out up to `total` units, in turn. A request for more than that gets them all."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._returned = threading.Condition()
        # Whoever waits holds the turn, so that many small requests cannot starve a large one.
        self._turn = threading.Lock()

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        with self._turn, self._returned:
            self._returned.wait_for(lambda: self._free >= amount)
            self._free -= amount
        try:
            yield
        finally:
            with self._returned:
                self._free += amount
                self._returned.notify()
