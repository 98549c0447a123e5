"""From images to stored samples, searchable when the call returns."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from facespace.errors import FacespaceError, InvalidInputError, NotFoundError, TooLargeError
from facespace_server.galleries import advice, intake, text
from facespace_server.galleries.advice import Doubt
from facespace_server.galleries.capturing import capture_each
from facespace_server.galleries.intake import Face
from facespace_server.galleries.live import Live
from facespace_server.galleries.snapshot import Snapshot
from facespace_server.imaging import Box, Capture, Framing, Layout, Source, capture, decode, settle
from facespace_store.journal import Author

_WITNESSES = 9
_TOO_MUCH_METADATA = TooLargeError(
    "With what the subject has already, this metadata is over the limit. Replace it instead."
)


class Entry(NamedTuple):
    """One image to enrol. Make it with `entry`."""

    subject: str
    source: Source
    metadata: Mapping[str, str]


class Enrolled(NamedTuple):
    sample_id: int
    duplicate: bool
    box: Box | None


class Enrolment(NamedTuple):
    results: list[Enrolled | FacespaceError]
    doubts: list[Doubt]
    framing: Framing | None


def entry(subject: str, source: Source, metadata: Mapping[str, str]) -> Entry:
    text.label(source.label)
    text.metadata(metadata)
    return Entry(text.name(subject, "subject"), source, metadata)


def enroll(
    live: Live,
    author: Author,
    name: str,
    entries: Sequence[Entry | FacespaceError],
    framing: Framing | None,
    *,
    single: bool,
    new: bool = False,
) -> Enrolment:
    """Enrol a batch in one commit.

    A `single` enrolment is of one subject, is all or nothing, and is looked over for mistakes.
    """
    snapshot = _existing(live, name)
    if not (snapshot and snapshot.gallery.samples):
        live.networks.refresh()
    sources = [e if isinstance(e, FacespaceError) else e.source for e in entries]
    try:
        layout = _layout(live, snapshot, [s for s in sources if isinstance(s, Source)], framing)
    except InvalidInputError:
        # A batch of nothing but junk settles no layout, and yet is no reason to end the stream.
        reasons = [] if single else list(takewhile(bool, map(_unreadable, sources)))
        if len(reasons) < len(sources):
            raise
        return Enrolment([reason for reason in reasons if reason], [], None)
    take = partial(capture, layout=layout, networks=live.networks, enrolling=True)
    captures = capture_each(take, sources, layout)
    refused = {i: found for i, found in enumerate(captures) if isinstance(found, FacespaceError)}
    if single and refused:
        raise refused[min(refused)]
    taken = {
        i: (given, found)
        for i, (given, found) in enumerate(zip(entries, captures, strict=True))
        if isinstance(given, Entry) and isinstance(found, Capture)
    }
    if not taken:
        return Enrolment(list(refused.values()), [], layout.framing)

    faces = [Face.of(e.subject, e.metadata, e.source, c.sample) for e, c in taken.values()]
    batch = intake.prepare(snapshot, layout, faces)
    advise = advice.prepare(live, snapshot, batch) if single and snapshot else None
    store = partial(intake.store, live.networks, author, name, batch, single=single, new=new)
    try:
        receipts = live.write(name, author, store)
    except intake.LayoutChangedError:
        live.refresh(name)  # Another first enrolment got in ahead of this one.
        return enroll(live, author, name, entries, framing, single=single, new=new)

    results: dict[int, Enrolled | FacespaceError] = dict(refused)
    for (i, (_, found)), receipt in zip(taken.items(), receipts, strict=True):
        results[i] = Enrolled(receipt[1], receipt[2], found.box) if receipt else _TOO_MUCH_METADATA
    doubts = advise(receipts) if advise else []
    if not (snapshot and snapshot.gallery.samples):
        doubts += advice.on_first_enrolment(layout, live.networks)
    return Enrolment([results[i] for i in sorted(results)], doubts, layout.framing)


def _existing(live: Live, name: str) -> Snapshot | None:
    try:
        return live.current(name)
    except NotFoundError:
        return None


def _layout(
    live: Live, snapshot: Snapshot | None, sources: Sequence[Source], framing: Framing | None
) -> Layout:
    """The gallery's layout, settled by these images if need be."""
    shape = None
    if snapshot:
        gallery = snapshot.gallery
        if framing and gallery.framing and framing != gallery.framing:
            raise InvalidInputError(
                f"The framing of {gallery.name!r} is {gallery.framing}, not {framing}, and cannot "
                "change. Leave the framing out, or use another gallery."
            )
        if snapshot.layout:
            return snapshot.layout
        framing = Framing(gallery.framing) if gallery.framing else framing
        shape = tuple(gallery.shape) or None
    # Spread over the batch, so that one person's odd pictures do not decide for everyone.
    step = max(len(sources) // _WITNESSES, 1)
    spread = [source for start in range(step) for source in sources[start::step]]
    return settle(spread, framing, shape, live.networks)


def _unreadable(source: Source | FacespaceError) -> FacespaceError | None:
    if isinstance(source, FacespaceError):
        return source
    try:
        if not isinstance(source.data, np.ndarray):
            decode(source.data)
    except InvalidInputError as error:
        return error.with_traceback(None)
    return None
