"""Batches in which a bad item fails alone: a list holds each item's result, or else its error."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from facespace.errors import FacespaceError, InvalidInputError
from facespace_server.cores import usable_cores
from facespace_server.imaging import Framing, Layout

# Not `on_every_core`, in which each caller's own thread works too: with this pool, all bulk calls
# together capture only as many photos at once as there are cores.
_THREADS = ThreadPoolExecutor(usable_cores(), thread_name_prefix="capture")


def attempt_each[Item, T](
    function: Callable[[Item], T],
    items: Sequence[Item | FacespaceError],
    layout: Layout | None = None,
) -> list[T | FacespaceError]:
    """Apply `function` to each item that has not failed. For photos it runs on every core."""

    def attempt(item: Item | FacespaceError) -> T | FacespaceError:
        try:
            return item if isinstance(item, FacespaceError) else function(item)
        except InvalidInputError as error:
            return error.with_traceback(None)  # Or it would keep the decoded picture alive.

    # A crop takes microseconds, nearly all under the interpreter's lock: threads would only queue.
    parallel = layout and layout.framing is Framing.PHOTO and len(items) > 1
    return list(_THREADS.map(attempt, items) if parallel else map(attempt, items))


def successes[T](items: Iterable[T | FacespaceError]) -> list[T]:
    return [item for item in items if not isinstance(item, FacespaceError)]


def all_or_raise[T](items: Sequence[T | FacespaceError]) -> list[T]:
    for item in items:
        if isinstance(item, FacespaceError):
            raise item
    return successes(items)


def among_errors[T](results: Iterable[T], items: Iterable[object]) -> list[T | FacespaceError]:
    """The `results` of the successful `items`, with the errors back in their places."""
    remaining = iter(results)
    return [item if isinstance(item, FacespaceError) else next(remaining) for item in items]
