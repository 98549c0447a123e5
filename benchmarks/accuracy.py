"""`python -m benchmarks.accuracy [PART ...]`: the accuracy figures, as Markdown."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import grouping, peers, visits
from benchmarks.measure import print_table
from facespace import Client
from facespace_server import embedded
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.quality import assess
from tests import datasets, grid, pairs, protocols
from tests.spoiling import SPOILERS, blurred


def protocols_by_title() -> dict[str, Callable[[Client], object]]:
    table: dict[str, Callable[[Client], object]] = {}
    for name in datasets.FRAMING:
        table[f"{name}: rank-1 errors"] = lambda c, name=name: protocols.rank1_errors(c, name)
    table["orl: errors, half enrolled after training"] = lambda c: protocols.errors_after_growth(
        c, "orl"
    )
    for name in ("orl", "yaleb", "georgia_tech"):
        table[f"{name}: open set"] = lambda c, name=name: protocols.open_set(c, name)
    table["lfw: open set"] = protocols.lfw_with_strangers
    table["orl: 30 people, one photo each"] = lambda c: protocols.one_photo_each(c, "orl", 30)
    table["lfw: 60 people, one photo each"] = lambda c: protocols.one_photo_each(c, "lfw", 60)
    for name in ("orl", "yaleb", "lfw"):
        for people, photos in ((1, 1), (3, 5)):
            table[f"{name}: {people} enrolled, {photos} each"] = (
                lambda c, drawn=(name, people, photos): protocols.tiny_galleries(c, *drawn, 15)
            )
    return table


def cell(result: object) -> str:
    if isinstance(result, protocols.OpenSet | grid.Result):
        return f"{result.strangers:.1f} / {result.known:.1f}"
    return str(result)


def sets() -> Iterator[tuple[object, ...]]:
    """Each set's own protocol, through the server."""
    yield "Protocol", "No networks", "With networks"
    networks = datasets.folder("networks")
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded(f"{folder}/a", networks=f"{folder}/none", auto_retrain=False) as plain,
        embedded(f"{folder}/b", networks=networks, auto_retrain=False) as equipped,
    ):
        for title, protocol in protocols_by_title().items():
            yield title, cell(protocol(plain)), cell(protocol(equipped))


def grid_rows(with_networks: bool) -> Iterator[tuple[object, ...]]:
    measured = "Strangers named", "In the worst gallery", "Known", "Misnamed"
    yield "Set", "Photos each", "People", *measured, "Interval holds", "Ends at", "Bare, known"
    for name in grid.LAYOUTS:
        for photos in 1, 3:
            for size in grid.SIZES:
                if not (found := list(grid.cell(name, with_networks, size, photos))):
                    continue
                results = [result for _, result in found]
                strangers, known, misnamed = np.array([each[:3] for each in results]).T
                reported = [each for each in results if each.reported]
                holding = sum(each.is_as_reported for each in reported)
                bare = [grid.bare_known(name, draw) for draw, _ in found if with_networks]
                yield (
                    *(name, photos, size, f"{strangers.mean():.2f}", f"{strangers.max():.1f}"),
                    *(f"{known.mean():.1f}", f"{misnamed.mean():.2f}"),
                    f"{holding} of {len(reported)}" if reported else "",
                    f"{100 * max(each.reported.high for each in reported):.1f}" if reported else "",
                    f"{np.mean(bare):.1f}" if bare else "",
                )


def badges() -> Iterator[tuple[object, ...]]:
    yield "Badges", "Pipeline", "Server", "Reported", "Bare", "Small faces, rank-1", "Bare"
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded(folder, networks=datasets.folder("networks")) as client,
    ):
        for size in 150, 400, 1600:
            files = grid.badges(size)
            draw = grid.captured("lfw", True, files)
            recogniser = grid.served("lfw", True, draw.enrolled)
            result, served = grid.tried(recogniser, draw), protocols.badges(client, files)
            small = grid.small_rank1(recogniser, draw.enrolled, files.known)
            bare = f"{grid.bare_known('lfw', draw):.1f}"
            yield size, cell(result), cell(served), result.reported, bare, *np.round(small, 1)


def changes() -> Iterator[tuple[object, ...]]:
    """Other rates, and galleries that have changed since their training."""
    yield "Strangers named / known", "No networks", "With networks"
    columns = [dict(_changes(with_networks)) for with_networks in (False, True)]
    for title in columns[0]:
        yield title, *(column[title] for column in columns)


def _changes(with_networks: bool) -> Iterator[tuple[str, str]]:
    def served(enrolled: list[object], model: object = None) -> object:
        return grid.served("lfw", with_networks, enrolled, model)

    few, many = (grid.captured("lfw", with_networks, grid.badges(size)) for size in (150, 1600))
    small, large = served(few.enrolled), served(many.enrolled)
    for rate in 0.001, 0.1:
        yield f"150 badges, {rate:.1%} asked for", cell(grid.tried(small, few, rate))
        yield f"1,600 badges, {rate:.1%} asked for", cell(grid.tried(large, many, rate))
    grown, shrunk = served(many.enrolled, small.model), served(few.enrolled, large.model)
    yield "Trained on 150, grown to 1,600", cell(grid.tried(grown, many))
    yield "Trained on 1,600, cut to 150", cell(grid.tried(shrunk, few))
    upkept = few._replace(enrolled=few.enrolled[:-1] + few.known[:5], known=few.known[5:-1])
    yield "150, with 5 added and 1 erased", cell(grid.tried(served(upkept.enrolled), upkept))


def heavy_tail() -> Iterator[tuple[object, ...]]:
    yield "Vectors with a heavy tail", "Strangers named / known", "Reported"
    with tempfile.TemporaryDirectory() as folder, embedded(folder) as client:
        result, reported = protocols.heavy_tail(client, 100_000)
        yield "100,000", cell(result), reported


def yale_draws() -> Iterator[tuple[object, ...]]:
    yield "Yale B", "Strangers named / known", "In the worst gallery"
    results = np.array([result[:2] for _, result in grid.cell("yaleb", False, 10, 8, count=20)])
    mean = protocols.OpenSet(*results.mean(axis=0))
    yield "10 people, 8 photos each", cell(mean), f"{results[:, 0].max():.1f}"


def sexes() -> Iterator[tuple[object, ...]]:
    yield "Badges", "Women", "Men"
    women = set((datasets.ROOT / "lfw_women.txt").read_text().split())
    for size in 400, 1600:
        draw = grid.captured("lfw", True, grid.badges(size))
        recogniser, results = grid.served("lfw", True, draw.enrolled), []
        for are_women in True, False:
            known, strangers = (
                [
                    (who, sample)
                    for who, sample in probes
                    if (grid.person(who) in women) == are_women
                ]
                for probes in (draw.known, draw.strangers)
            )
            result = grid.tried(recogniser, grid.Draw(draw.enrolled, known, strangers))
            results.append(f"{cell(result)} (of {len(strangers)} / {len(known)})")
        yield size, *results


def poor_pictures() -> Iterator[tuple[object, ...]]:
    """Strangers named, when their pictures are poor in the same way as one sample."""
    yield "Picture", "Photos, networks", "Photos, none", "Cropped, networks", "Cropped, none"
    galleries = [(name, networks) for name in ("lfw", "orl") for networks in (True, False)]
    for kind, spoil in SPOILERS.items():
        yield kind, *(f"{grid.attracted(*gallery, spoil):.1f}" for gallery in galleries)


def refusals() -> Iterator[tuple[object, ...]]:
    yield "Faces found in LFW", "Faces", "Refused as poor"
    people = grid.reported_people("lfw", 1, 1)
    pictures = [(who, file) for who, files in people.items() for file in files]
    for title, with_networks in ("With networks", True), ("Without", False):
        samples = [sample for _, sample in grid.samples_of("lfw", with_networks, pictures)]
        qualities = assess(samples, PHOTO, grid.networks(with_networks))
        yield title, len(samples), f"{grid.percent([not each.usable for each in qualities]):.2f}"


def compared_pairs() -> Iterator[tuple[object, ...]]:
    """`compare`, at its default rate."""

    def share(comparisons: list[object]) -> str:
        return f"{pairs.passed(comparisons):.2f} (of {len(comparisons):,})"

    yield "Photos", "True pairs passed", "False pairs passed"
    for name in "lfw_wide", "georgia_tech":
        for with_networks, most in (True, 50_000), (False, 5_000):
            faces = pairs.faces(pairs.pictures(name), with_networks)
            compared = partial(pairs.compared, faces, most=most, with_networks=with_networks)
            title = name if with_networks else f"{name}, no networks"
            yield title, share(compared(same=True)), share(compared(same=False))
    for blur in 0.02, 0.03, 0.06:
        faces = pairs.spoiled(pairs.pictures("lfw_wide", 150), blurred(blur))
        title = f"lfw_wide, both blurred by {blur:.0%} of the face's width"
        yield title, "", share(pairs.compared(faces, same=False))


PARTS = {
    "sets": sets,
    "peers": peers.rank1_errors,
    "grid-plain": lambda: grid_rows(False),
    "grid-networks": lambda: grid_rows(True),
    "badges": badges,
    "changes": changes,
    "heavy-tail": heavy_tail,
    "yale": yale_draws,
    "sexes": sexes,
    "poor": poor_pictures,
    "refusals": refusals,
    "pairs": compared_pairs,
    "visits": visits.composed,
    "clips": visits.clips,
    "grouping": grouping.accuracy,
    "erasure": grouping.erasure,
}


if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n### {part}\n")
        print_table(PARTS[part]())
