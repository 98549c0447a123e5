"""`facespace detect` and `facespace compare`, which need no gallery."""

from pathlib import Path
from typing import Annotated

import typer

from facespace import DetectedFace, InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.connection import Connection
from facespace_server.cli.files.folders import find_images, find_one
from facespace_server.cli.options import AsJson, grouped, numbers
from facespace_server.cli.output import Exit
from facespace_server.wording import count

_BOX = "X,Y,WIDTH,HEIGHT"


@grouped
def detect(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    server: Connection,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: a line a face.")] = False,
) -> None:
    """Find the faces in each photo, and judge their quality. Nothing is stored."""
    photos = find_images(paths)
    failures: list[tuple[str, str]] = list(photos.skipped)
    answers: list[tuple[str, list[DetectedFace]]] = []
    stage = f"Searching {count(len(photos.samples), 'photo')}"
    with server.client() as client, output.progress(stage) as advance:
        for done, photo in enumerate(photos.samples, 1):
            try:
                answers.append((photo.label, client.detect(photo.picture())))
            except InvalidInputError as error:
                failures.append((photo.label, str(error)))
            advance(stage, done / len(photos.samples))
    found = [(file, face) for file, faces in answers for face in faces]
    if as_json:
        for file, face in found:
            output.print_json({"file": file} | output.json_value(face))
    elif found:
        output.table(
            ("file", "box", "confidence", "quality", "problems"),
            ((file, f.box, f.confidence, f.quality.score, f.quality.problems) for file, f in found),
        )
    for file, faces in answers:
        if not faces:
            output.note(f"{file} shows no face.")
    for file, why in failures:
        output.note(f"Error: {output.about(file, why)}")
    if failures:
        raise typer.Exit(Exit.PARTLY_DONE if answers else Exit.FAILED)


@grouped
def compare(
    first: Annotated[Path, typer.Argument(help="A photo.")],
    second: Annotated[Path, typer.Argument(help="Another photo.")],
    server: Connection,
    false_match_rate: Annotated[
        float | None,
        typer.Option(
            help="The share of pairs of different people that may match.", show_default="0.001"
        ),
    ] = None,
    first_box: Annotated[
        str | None, typer.Option(metavar=_BOX, help="Which face of the first photo.")
    ] = None,
    second_box: Annotated[
        str | None, typer.Option(metavar=_BOX, help="Which face of the second photo.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether two photos show one person. The exit code is 0 only if they do."""
    one = find_one(first).picture(numbers(first_box, "--first-box"))
    other = find_one(second).picture(numbers(second_box, "--second-box"))
    with server.client() as client:
        result = client.compare(one, other, false_match_rate=false_match_rate)
    if as_json:
        output.print_json({"matched": result.matched} | output.json_value(result))
    elif result.chance is None:
        output.say(f"{first} cannot be compared with {second}. {result.explanation}")
    else:
        verdict = "matches" if result else "does not match"
        output.say(f"{first} {verdict} {second}. {result.explanation}")
        output.details({"distance": result.distance, "threshold": result.threshold})
    if result.warning:
        output.note(f"Warning: {result.warning}")
    if not result:
        raise typer.Exit(Exit.NO_MATCH)
