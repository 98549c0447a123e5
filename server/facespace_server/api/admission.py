"""How the server's threads, memory and cores are shared among keys."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from facespace.errors import UnavailableError
from facespace_server.cores import usable_cores

CALLS = 96
UPLOADS = 16
STREAMS = 8
CAMERAS = 64
WAITING_FOR_TRAINING = CALLS // 2
THREADS = 2 * (2 * CALLS + CAMERAS)  # Each quota has room for twice what one key may hold.
_CORES = usable_cores()
_PATIENCE_SECONDS = 10


@dataclass(eq=False)
class _Waiter:
    key_id: int
    admitted: threading.Event = field(default_factory=threading.Event)


class Quota:
    """Places that keys share. A key gets one only while it holds fewer than are free.

    So one key alone can hold `per_key` of them, which is half. A second can hold half of the rest,
    and so on: it takes several busy keys to shut out another.
    """

    def __init__(self, per_key: int, what: str, *, queue: bool = False) -> None:
        self._refusal = (
            f"The server is overloaded: it has room for {2 * per_key} {what}, and a key gets at "
            "most half of what the others leave. Try again shortly."
        )
        self._has_queue = queue
        self._free = 2 * per_key
        self._held: Counter[int] = Counter()
        self._waiters: list[_Waiter] = []
        self._last_turn: dict[int, float] = {}  # When each key was last let in from the queue.
        self._lock = threading.Lock()

    def acquire(self, key_id: int, is_wanted: Callable[[], bool]) -> None:
        """Take a place. In a queue, wait for as long as this key's calls keep getting a turn."""
        with self._lock:
            if self._held[key_id] < self._free:
                return self._take(key_id)
            if not self._has_queue:
                raise UnavailableError(self._refusal)
            waiter = _Waiter(key_id)
            self._waiters.append(waiter)
        arrived = time.monotonic()
        while not waiter.admitted.wait(0.5):
            with self._lock:
                stuck_since = max(arrived, self._last_turn.get(key_id, arrived))
                is_stuck = time.monotonic() - stuck_since > _PATIENCE_SECONDS
                if (is_stuck or not is_wanted()) and not waiter.admitted.is_set():
                    self._waiters.remove(waiter)
                    raise UnavailableError(self._refusal)
        return None

    def release(self, key_id: int) -> None:
        """The place goes to the key that holds the fewest, and of its calls, to the oldest."""
        with self._lock:
            self._held[key_id] -= 1
            self._free += 1
            while self._waiters:
                waiter = min(self._waiters, key=lambda each: self._held[each.key_id])
                if self._held[waiter.key_id] >= self._free:
                    return
                self._waiters.remove(waiter)
                self._take(waiter.key_id)
                self._last_turn[waiter.key_id] = time.monotonic()
                waiter.admitted.set()

    def _take(self, key_id: int) -> None:
        self._held[key_id] += 1
        self._free -= 1


class Lane(NamedTuple):
    """The quotas that one kind of call passes, in this order."""

    calls: Quota  # Threads: from the call's start to its end.
    uploads: Quota | None  # Memory: while its message arrives, and to the end if that is large.
    work: Quota | None  # Cores: once its message has arrived. For a bulk stream, throughout.


class Admission:
    """Administration shares no quota with the other calls, so those cannot lock it out."""

    def __init__(self) -> None:
        def at_work(per_key: int, what: str) -> Quota:
            return Quota(per_key, f"{what} at work", queue=True)

        calls, admin_calls = (Quota(CALLS, "calls under way") for _ in range(2))
        uploads, admin_uploads = (Quota(UPLOADS, "uploads", queue=True) for _ in range(2))
        long_work = at_work(4, "reports, audits and conversions")
        self.searches = Lane(calls, uploads, at_work(max(8, 2 * _CORES), "searches"))
        self.others = Lane(calls, uploads, at_work(max(4, _CORES), "such calls"))
        self.bulk_streams = Lane(calls, None, Quota(STREAMS, "open streams"))
        # A camera stays for days, so it takes no place from a call that comes and goes.
        self.cameras = Lane(Quota(CAMERAS, "cameras"), None, at_work(_CORES, "frames"))
        self.admin = Lane(admin_calls, admin_uploads, at_work(max(4, _CORES), "admin calls"))
        self.long_admin = Lane(admin_calls, admin_uploads, long_work)
        self.backups = Lane(admin_calls, None, at_work(4, "backups"))
        self.restores = Lane(admin_calls, None, at_work(4, "restores"))
        self.long_polls = Lane(admin_calls, admin_uploads, None)
        self.waiting_for_training = Quota(WAITING_FOR_TRAINING, "calls waiting for a training")
        # These keep their upload places, so they must leave some for the key's other galleries.
        self.large_waiting_for_training = Quota(
            UPLOADS // 2, "large messages waiting for a training"
        )
