"""`python -m benchmarks.accuracy`: the accuracy figures, through the server, as Markdown."""

import tempfile
from collections.abc import Callable

from facespace import Client
from facespace_server import embedded
from tests import datasets, protocols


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
    if isinstance(result, protocols.OpenSet):
        return f"{result.strangers:.1f} / {result.known:.1f}"
    return str(result)


def main() -> None:
    networks = datasets.folder("networks")
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded(f"{folder}/a", networks=f"{folder}/none", auto_retrain=False) as plain,
        embedded(f"{folder}/b", networks=networks, auto_retrain=False) as equipped,
    ):
        print("| Protocol | No networks | With networks |\n|---|---|---|")
        for title, protocol in protocols_by_title().items():
            print(f"| {title} | {cell(protocol(plain))} | {cell(protocol(equipped))} |", flush=True)


if __name__ == "__main__":
    main()
