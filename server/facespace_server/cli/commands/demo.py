"""`facespace demo`."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import facespace
import facespace_server
from facespace import InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.commands.enroll import enroll_all, print_summary
from facespace_server.cli.commands.runs import watching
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
from facespace_server.wording import count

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
        found, framing, networks = _drawn(), "cropped", None
    else:
        found, networks = find_people([folder], name_pattern), networks_folder(data, networks)
    enrolled, known, strangers = _split(found.samples)
    if not known:
        raise InvalidInputError(
            f"Nobody in {folder} has a second image to hold back. Give some people two or more."
        )

    with (
        tempfile.TemporaryDirectory(prefix="facespace-demo-") as store,
        facespace_server.embedded(store, networks=networks, auto_retrain=False) as client,
    ):
        gallery = client.gallery("demo")
        print_summary(enroll_all(gallery, replace(found, samples=enrolled), framing, {}))
        with watching("Interrupted.") as progress:
            model = gallery.train(progress=progress)
        output.say(f"Trained: {model.report.summary}")
        _reconstruct(gallery, _identify(gallery, known, strangers), target)
    output.say("Next: `facespace serve`, and in another terminal `facespace enroll FOLDER`.")


def _drawn() -> FoundSamples:
    from facespace_server.imaging.drawn import draw_face

    samples = [
        LocalSample(f"person {who + 1}", f"drawing {who + 1}.{view + 1}", draw_face(who, view))
        for who in range(_DRAWN_PEOPLE)
        for view in range(_DRAWN_VIEWS)
    ]
    return FoundSamples(samples)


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
    gallery: "facespace.Gallery", known: list[LocalSample], strangers: list[LocalSample]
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


def _reconstruct(gallery: "facespace.Gallery", sample: LocalSample, target: Path) -> None:
    import numpy as np

    result = gallery.reconstruct(sample.picture())
    if gallery.info().framing == "tensor":
        target = target.with_suffix(".npy")
        saving.save_array(target, result.array)
        output.say(f"Wrote {target}: the reconstruction of {sample.label}.")
        return
    panels = (result.array + result.residual, result.array, result.residual + 128)
    saving.save_array(target, np.hstack(panels))
    output.say(f"Wrote {target}: {sample.label}, its reconstruction, and the difference.")
