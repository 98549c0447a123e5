"""`facespace demo`."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import facespace
import facespace_server
from facespace import InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.commands.enroll import enroll_listing, summarise
from facespace_server.cli.commands.runs import watching
from facespace_server.cli.files import saving
from facespace_server.cli.files.folders import Entry, Listing, find_people
from facespace_server.cli.options import (
    DEFAULT_DATA,
    Data,
    FramingName,
    NamePattern,
    NetworksFolder,
    networks_folder,
)
from facespace_server.cli.output import count

_DRAWN_PEOPLE = 24
_DRAWN_VIEWS = 8
_STRANGER_EVERY = 4
_EXAMPLES = 3


def demo(
    folder: Annotated[
        Path | None, typer.Argument(help="A folder for each person; by default drawn faces.")
    ] = None,
    target: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write the reconstruction.")
    ] = Path("facespace-demo.png"),
    name_pattern: NamePattern = None,
    framing: FramingName = None,
    data: Data = DEFAULT_DATA,
    networks: NetworksFolder = None,
) -> None:
    """Enrol, train, identify and reconstruct, on a real server with a temporary store."""
    if folder is None:
        output.say("These faces are drawn, not real. To try your own: facespace demo FOLDER")
        listing, framing, networks = _drawn(), "cropped", None
    else:
        listing, networks = find_people([folder], name_pattern), networks_folder(data, networks)
    enrolled, known, strangers = _split(listing.entries)
    if not known:
        raise InvalidInputError(
            f"Nobody in {folder} has a second image to hold back. Give some people two or more."
        )

    with (
        tempfile.TemporaryDirectory(prefix="facespace-demo-") as store,
        facespace_server.embedded(store, networks=networks, auto_retrain=False) as client,
    ):
        gallery = client.gallery("demo")
        part = Listing(enrolled, listing.skipped, listing.ignored)
        summarise(enroll_listing(gallery, part, framing, {}))
        with watching("Interrupted.") as progress:
            model = gallery.train(progress=progress)
        output.say(f"Trained: {model.report.summary}")
        _reconstruct(gallery, _identify(gallery, known, strangers), target)
    output.say("Next: `facespace serve`, and in another terminal `facespace enroll FOLDER`.")


def _drawn() -> Listing:
    from facespace_server.imaging.drawn import draw_face

    return Listing(
        [
            Entry(
                f"person {person + 1}", f"drawing {person + 1}.{view + 1}", draw_face(person, view)
            )
            for person in range(_DRAWN_PEOPLE)
            for view in range(_DRAWN_VIEWS)
        ]
    )


def _split(entries: list[Entry]) -> tuple[list[Entry], list[Entry], list[Entry]]:
    """Every fourth person is a stranger; the first half of everyone else's images is enrolled."""
    totals = Counter(entry.subject for entry in entries)
    outsiders = set(list(totals)[_STRANGER_EVERY - 1 :: _STRANGER_EVERY])
    enrolled, known, strangers = [], [], []
    seen: Counter[str] = Counter()
    for entry in entries:
        if entry.subject in outsiders:
            strangers.append(entry)
        elif 2 * seen[entry.subject] < totals[entry.subject]:
            enrolled.append(entry)
        else:
            known.append(entry)
        seen[entry.subject] += 1
    return enrolled, known, strangers


def _identify(gallery: "facespace.Gallery", known: list[Entry], strangers: list[Entry]) -> Entry:
    """Show how the held-back images fare, and return one that has a face."""
    probes = known + strangers
    faces: list[facespace.Identification | None] = []
    with output.progress("Identifying") as advance:
        for item in gallery.identify_many(entry.picture() for entry in probes):
            faces.append(item.faces[0] if item.faces else None)
            advance("Identifying", len(faces) / len(probes))
    answers = list(zip(probes, faces, strict=True))
    of_known, of_strangers = answers[: len(known)], answers[len(known) :]

    rows = [
        (entry.label, truth or entry.subject, "error" if f is None else f.subject or f.outcome)
        for group, truth in ((of_known, None), (of_strangers, "a stranger"))
        for entry, f in group[:: max(1, len(group) // _EXAMPLES)][:_EXAMPLES]
    ]
    output.say()
    output.table(("held back", "is", "answer"), rows)
    output.say()
    right = sum(face.subject == entry.subject for entry, face in of_known if face)
    wrong = sum(bool(face) for _, face in of_known) - right
    output.say(
        f"Known faces: {right:,} of {len(known):,} recognised, {wrong:,} given a wrong name."
    )
    if strangers:
        named = sum(bool(face) for _, face in of_strangers)
        output.say(f"Strangers: {named:,} of {count(len(strangers), 'image')} given a name.")
    return next(
        (entry for entry, face in answers if face is not None and face.candidates), known[0]
    )


def _reconstruct(gallery: "facespace.Gallery", entry: Entry, target: Path) -> None:
    import numpy as np

    result = gallery.reconstruct(entry.picture())
    if gallery.info().framing == "tensor":
        target = target.with_suffix(".npy")
        saving.save_array(target, result.array)
        output.say(f"Wrote {target}: the reconstruction of {entry.label}.")
        return
    panels = (result.array + result.residual, result.array, result.residual + 128)
    saving.save_array(target, np.hstack(panels))
    output.say(f"Wrote {target}: {entry.label}, its reconstruction, and the difference.")
