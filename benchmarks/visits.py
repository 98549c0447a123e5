"""The parts of `make accuracy` that count visits: in composed videos, and in real clips."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from facespace import Client
from facespace_server import embedded
from tests import datasets, grid, videos
from tests.videos import Walk

# Each kind of visit, with its `Walk` and the most staff and strangers that are tried.
KINDS = {
    "2 s": ((2, 2, 0), 150, 600),
    "60 s": ((60, 30, 0), 150, 300),
    "20 s, hidden for 1 s after every 2": ((20, 2, 1), 30, 100),
    "20 s, hidden for 4 s after every 2": ((20, 2, 4), 30, 100),
}


@contextmanager
def _server() -> Iterator[Client]:
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded(folder, networks=datasets.folder("networks")) as client,
    ):
        yield client


def composed() -> Iterator[tuple[object, ...]]:
    """People walk up to a camera, in a gallery of 150 badges."""
    staff = "Staff", "Named rightly", "Misnamed", "Seconds to arrival"
    yield "Visit", *staff, "Strangers", "Named", "Visits reported for each"
    draw = grid.badges(150)
    with _server() as client:
        gallery = client.gallery("badges")
        list(gallery.enroll_many(draw.enrolled))
        for title, (how, *counts) in KINDS.items():
            known, strangers = (
                videos.attendance(gallery, [Walk(who, file, *how) for who, file in people[:count]])
                for people, count in zip((draw.known, draw.strangers), counts, strict=True)
            )
            shares = f"{known.right:.1f}", f"{known.named - known.right:.1f}", f"{known.wait:.1f}"
            others = f"{strangers.named:.1f}", f"{strangers.visits:.2f}"
            yield title, counts[0], *shares, counts[1], *others


def clips() -> Iterator[tuple[object, ...]]:
    """Four people are enrolled from their first clip, and the fifth is a stranger."""
    yield "Clips", "Tried", "With exactly the right visits"
    people, alone, in_turn = videos.clips(), [], []
    with _server() as client:
        for stranger in people:
            enrolled = {who: files[0] for who, files in people.items() if who != stranger}
            gallery = videos.enroll_from_clips(client.gallery(stranger), enrolled)
            probes = [
                (None if who == stranger else who, [each for _, each in videos.read(file)][::2])
                for who, files in people.items()
                for file in files
                if file not in enrolled.values()
            ]
            for name, pictures in probes:
                alone.append(videos.names(gallery.watch(videos.timed(pictures))) == [name])
            for (one, first), (other, second) in itertools.permutations(probes, 2):
                if one != other and None in (one, other):
                    visits = gallery.watch(videos.timed(first[-15:] + second[:15]))
                    in_turn.append(videos.names(visits) == [one, other])
    yield "One clip", len(alone), sum(alone)
    yield "A stranger and another, cut together in one spot", len(in_turn), sum(in_turn)
