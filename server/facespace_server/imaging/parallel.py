"""Running a network on several faces at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from facespace_server.cores import usable_cores

Item = TypeVar("Item")
T = TypeVar("T")

_THREADS = ThreadPoolExecutor(usable_cores(), thread_name_prefix="faces")


def on_every_core(function: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
    """`function` of each item. It must not itself call this with more than one item."""
    return list(_THREADS.map(function, items) if len(items) > 1 else map(function, items))
