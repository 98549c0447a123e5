"""Finding the faces in many images at once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from facespace.errors import FacespaceError, InvalidInputError
from facespace_server.imaging import Framing, Layout, Source

T = TypeVar("T")

_CORES = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="capture")


def capture_each(
    capture: Callable[[Source], T],
    sources: Sequence[Source | FacespaceError],
    layout: Layout | None,
) -> list[T | FacespaceError]:
    """The result for each source, or why it was refused."""

    def attempt(source: Source | FacespaceError) -> T | FacespaceError:
        try:
            return source if isinstance(source, FacespaceError) else capture(source)
        except InvalidInputError as error:
            return error.with_traceback(None)  # Or it would keep the decoded picture alive.

    # A crop takes microseconds, nearly all under the interpreter's lock: threads would only queue.
    spread = layout and layout.framing is Framing.PHOTO and len(sources) > 1
    return list(_CORES.map(attempt, sources) if spread else map(attempt, sources))
