"""`facespace demo`."""

import shlex
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np

import facespace
import facespace_server
from facespace import InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.commands.console import OpenBrowser, open_console
from facespace_server.cli.commands.enroll import enroll_all, print_summary
from facespace_server.cli.commands.runs import watching
from facespace_server.cli.commands.serve import until_signalled
from facespace_server.cli.files import saving
from facespace_server.cli.files.folders import FoundSamples, LocalSample, find_people
from facespace_server.cli.options import (
    DEFAULT_DATA,
    Data,
    FramingName,
    NamePattern,
    NetworksFolder,
    networks_folder,
)
from facespace_server.directory import NETWORKS_FOLDER
from facespace_server.wording import count
lazy from facespace_server.imaging.drawn import draw_face, draw_photo

_DRAWN_VIEWS = 8
_STRANGER_EVERY = 4
_EXAMPLES = 3
_NAMES = (
    "Omar Aziz", "Kofi Mensah", "Clara Novak", "Nia Bello", "Priya Nair", "Mateo Ruiz",
    "Kenji Mori", "Erik Lund", "Luca Conti", "Ruth Adler", "Mei Lin", "Samir Rahal",
    "Ines Costa", "Leila Karimi", "Tomas Horak", "Ravi Menon", "Amir Sayed", "Astrid Berg",
    "Felix Okoro", "Hanna Weiss", "Zara Malik", "Vera Petrov", "Yuki Sato", "Nora Quinn",
)  # fmt: skip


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
    console: Annotated[
        bool, typer.Option("--console", help="Open the console on the gallery, until Ctrl-C.")
    ] = False,
    browser: OpenBrowser = True,
) -> None:
    """Enrol, train, identify and reconstruct, on a real server with a temporary store."""
    if folder is None:
        output.say("These faces are drawn, not real. To try your own: facespace demo FOLDER")
        found, framing = (_drawn_photos(), "photo") if console else (_drawn(), "cropped")
        networks = None  # They were trained on real faces, and confuse drawn ones.
    else:
        found, networks = find_people([folder], name_pattern), networks_folder(data, networks)
    enrolled, known, strangers = _split(found.samples)
    if not known:
        raise InvalidInputError(
            f"Nobody in {folder} has a second image to hold back. Give some people two or more."
        )

    with (
        tempfile.TemporaryDirectory(prefix="facespace-demo-") as store,
        facespace_server.embedded(
            store,
            networks=networks or Path(store, NETWORKS_FOLDER),
            auto_retrain=console,
            http_port=0 if console else None,
        ) as client,
    ):
        gallery = client.gallery("demo")
        summary = enroll_all(gallery, replace(found, samples=enrolled), framing, {})
        if not console:  # It shows the doubtful faces better than a list can.
            print_summary(summary)
        with watching("Interrupted.") as progress:
            model = gallery.train(progress=progress)
        output.say(f"Trained: {model.report.summary}")
        if console and summary.framing != "tensor":
            gallery.keep_sightings(days=1)
        probe = _identify(gallery, known, strangers)
        if not console:
            _reconstruct(gallery, probe, target)
        else:
            if folder is None:
                _offer_group_photo(Path(store, "group.jpg"))
            with until_signalled():
                open_console(client, browser=browser)
                output.say(f"To sign in again: facespace console --data {shlex.quote(store)}")
                output.note("Ctrl-C stops the demo, and erases its gallery.")
    output.say("Next: `facespace serve`, and in another terminal `facespace console`.")


def _drawn() -> FoundSamples:
    samples = [
        LocalSample(f"person {who + 1}", f"drawing {who + 1}.{view + 1}", draw_face(who, view))
        for who in range(len(_NAMES))
        for view in range(_DRAWN_VIEWS)
    ]
    return FoundSamples(samples)


def _drawn_photos() -> FoundSamples:
    def sample(name: str, who: int, view: int) -> LocalSample:
        return LocalSample(
            name, f"drawing {who + 1}.{view + 1}", draw_photo([who], view, (240, 300))
        )

    samples = [
        sample(name, who, view) for who, name in enumerate(_NAMES) for view in range(_DRAWN_VIEWS)
    ]
    samples.insert(1, sample(_NAMES[0], 4, _DRAWN_VIEWS))  # A wrong name, for the audit to find.
    return FoundSamples(samples)


def _offer_group_photo(path: Path) -> None:
    saving.save_array(path, draw_photo([1, 9, 3], _DRAWN_VIEWS, (1080, 600)))
    output.say(f"A photo to try under Identify: {path}")
    output.say("The console will say that the networks are missing. Drawn faces need none.")


def _split(
    samples: list[LocalSample],
) -> tuple[list[LocalSample], list[LocalSample], list[LocalSample]]:
    """Every fourth person is a stranger; the first half of everyone else's images is enrolled."""
    totals = Counter(sample.subject for sample in samples)
    outsiders = set(list(totals)[_STRANGER_EVERY - 1 :: _STRANGER_EVERY])
    enrolled, known, strangers = [], [], []
    seen: Counter[str] = Counter()
    for sample in samples:
        if sample.subject in outsiders:
            strangers.append(sample)
        elif 2 * seen[sample.subject] < totals[sample.subject]:
            enrolled.append(sample)
        else:
            known.append(sample)
        seen[sample.subject] += 1
    return enrolled, known, strangers


def _identify(
    gallery: facespace.Gallery, known: list[LocalSample], strangers: list[LocalSample]
) -> LocalSample:
    """Print the results for the held-back images, and return one that has a face."""
    probes = known + strangers
    faces: list[facespace.Identification | None] = []
    with output.progress("Identifying") as advance:
        for item in gallery.identify_many(sample.picture() for sample in probes):
            faces.append(item.faces[0] if item.faces else None)
            advance("Identifying", len(faces) / len(probes))
    answers = list(zip(probes, faces, strict=True))
    of_known, of_strangers = answers[: len(known)], answers[len(known) :]

    rows = []
    for group, truth in ((of_known, None), (of_strangers, "a stranger")):
        step = max(1, len(group) // _EXAMPLES)
        for sample, face in group[::step][:_EXAMPLES]:
            answer = "error" if face is None else face.subject or face.outcome
            rows.append((sample.label, truth or sample.subject, answer))
    output.say()
    output.table(("held back", "is", "answer"), rows)
    output.say()
    right = sum(face.subject == sample.subject for sample, face in of_known if face)
    wrong = sum(face.matched for _, face in of_known if face is not None) - right
    output.say(
        f"Known faces: {right:,} of {len(known):,} recognised, {wrong:,} given a wrong name."
    )
    if strangers:
        named = sum(face.matched for _, face in of_strangers if face is not None)
        output.say(f"Strangers: {named:,} of {count(len(strangers), 'image')} given a name.")
    with_face = (sample for sample, face in answers if face is not None and face.candidates)
    return next(with_face, known[0])


def _reconstruct(gallery: facespace.Gallery, sample: LocalSample, target: Path) -> None:
    result = gallery.reconstruct(sample.picture())
    if gallery.info().framing == "tensor":
        target = target.with_suffix(".npy")
        saving.save_array(target, result.array)
        output.say(f"Wrote {target}: the reconstruction of {sample.label}.")
        return
    panels = (result.array + result.residual, result.array, result.residual + 128)
    saving.save_array(target, np.hstack(panels))
    output.say(f"Wrote {target}: {sample.label}, its reconstruction, and the difference.")
