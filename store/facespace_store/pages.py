"""Wiping the one place in a SQLite file that `secure_delete` misses.

When SQLite rebalances a b-tree it may repack a page, and leave old copies of rows in the unused
gap between the page's cell pointers and its cells. Such a copy outlives the deletion of its row.
VACUUM would clear them at a cost that grows with the file. Zeroing the gaps of just the pages in
the log costs no more than the checkpoint, and neither a reader nor a crash can tell, because
nothing reads a gap.

The layouts are those of https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterable
from io import FileIO
from pathlib import Path

# Other kinds of page begin with a page number. Below this, its first byte is no b-tree page type.
MOST_PAGES = (1 << 25) - 1

_TREE_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # By page type: two interior, two leaf.
_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_LARGEST_PAGE_BYTES = 1 << 16  # Too large for two bytes, so the file writes it as 1 or 0.
_LOCK_BYTE = 1 << 30


def logged_pages(log: Path) -> set[int]:
    """The number of every page that has a frame in a write-ahead log."""
    with log.open("rb", buffering=0) as file:
        frame_bytes = _FRAME_HEADER_BYTES + _number(file, 8, 4)
        frames = range(_LOG_HEADER_BYTES, log.stat().st_size, frame_bytes)
        return {_number(file, frame, 4) for frame in frames} - {0}


def wipe_gaps(database: FileIO, pages: Iterable[int]) -> None:
    """Zero the gaps of these pages. The log must be fully checkpointed, and the write lock held."""
    page_bytes = _number(database, 16, 2)
    page_bytes = _LARGEST_PAGE_BYTES if page_bytes == 1 else page_bytes
    usable_bytes = page_bytes - _number(database, 20, 1)
    auto_vacuum = bool(_number(database, 52, 4))
    descriptor = database.fileno()
    for number in pages:
        if auto_vacuum and _is_pointer_map(number, page_bytes, usable_bytes):
            continue
        start = (number - 1) * page_bytes
        page = os.pread(descriptor, page_bytes, start)
        if page and page[0] in _TREE_HEADER_BYTES:
            cells, content = struct.unpack_from(">HH", page, 3)
            gap = slice(_TREE_HEADER_BYTES[page[0]] + 2 * cells, content or _LARGEST_PAGE_BYTES)
            zeros = bytes(len(page[gap]))
            if page[gap] != zeros:
                os.pwrite(descriptor, zeros, start + gap.start)
    os.fsync(descriptor)


def _is_pointer_map(number: int, page_bytes: int, usable_bytes: int) -> bool:
    """With auto_vacuum these come at fixed places, and can begin like a b-tree page."""
    nearest = number - (number - 2) % (usable_bytes // 5 + 1)
    if nearest == _LOCK_BYTE // page_bytes + 1:  # SQLite leaves that page unused.
        nearest += 1
    return number == nearest


def _number(file: FileIO, offset: int, size: int) -> int:
    return int.from_bytes(os.pread(file.fileno(), size, offset))
