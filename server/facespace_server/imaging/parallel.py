"""Working on several faces at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from facespace_server.cores import usable_cores

CORES = usable_cores()
_THREADS = ThreadPoolExecutor(CORES, thread_name_prefix="faces")


def on_every_core[Item, T](function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """`function` of each item.

    The calling thread works through the items, and idle threads join in. So a call with two faces
    never waits behind one with a thousand, and `function` may itself call this.
    """
    results: dict[int, T] = {}
    remaining = enumerate(items)

    def work() -> None:
        for place, item in remaining:
            results[place] = function(item)

    others = [_THREADS.submit(work) for _ in range(min(CORES, len(items)) - 1)]
    try:
        work()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results[place] for place in range(len(items))]
