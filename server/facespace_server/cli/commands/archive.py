"""`facespace group`, for a folder of photos with nobody enrolled."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Annotated

import typer

from facespace import Box, EmbeddedPhoto, GroupedFace
from facespace_server.cli import output
from facespace_server.cli.connection import Connection
from facespace_server.cli.files.crops import CropFolder
from facespace_server.cli.files.folders import find_images
from facespace_server.cli.options import check_one_format, grouped
from facespace_server.cli.output import Exit
from facespace_server.wording import count

_FILES_SHOWN = 3
_LONGEST_STEM = 40  # characters, of up to 4 bytes each


@grouped
def group(
    paths: Annotated[list[Path], typer.Argument(help="Folders of photos, or photos.")],
    server: Connection,
    crops: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a folder of faces for each group, to enrol."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV: a row a face.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: a line a face.")] = False,
) -> None:
    """Say who recurs in some photos, by grouping their faces. Nothing is stored on the server."""
    check_one_format(as_csv, as_json)
    found = find_images(paths)
    folder = CropFolder(crops) if crops else None
    pictures = (sample.picture() for sample in found.samples)
    # The crops of a large archive would fill the memory, so they wait in a file with no name.
    with server.client() as client, tempfile.TemporaryFile(dir=crops) as waiting:
        embedded = client.embed_faces(pictures, crops=bool(crops))
        photos, sizes = _set_crops_aside(_with_progress(embedded, len(found.samples)), waiting)
        with output.progress("Grouping", measured=False):
            grouping = client.group_faces(photos)
        if folder:
            _write_crops(grouping.faces, sizes, waiting, folder)
    if as_json:
        for face in grouping.faces:
            line = {"file": face.label, "box": face.box, "group": face.group}
            output.print_json(line | {"quality": face.quality})
    elif as_csv:
        rows = ((f.label, f.group, *f.box, ", ".join(f.quality.problems)) for f in grouping.faces)
        output.write_csv(sys.stdout, ("file", "group", *Box._fields, "problems"), rows)
    else:
        _print_groups(grouping.faces)
    output.note(_summary(photos, grouping.faces))
    if folder:
        folder.report()
        output.note(
            "Rename each folder to its person's name, delete the others, and run "
            f"`facespace enroll {folder.path}`."
        )
    if grouping.warning:
        output.note(f"Warning: {grouping.warning}")
    failures = [*found.skipped, *((p.label, str(p.error)) for p in photos if p.error)]
    for file, why in failures:
        output.note(f"Error: {output.about(file, why)}")
    if failures:
        raise typer.Exit(Exit.FAILED if all(p.error for p in photos) else Exit.PARTLY_DONE)


def _with_progress(photos: Iterable[EmbeddedPhoto], total: int) -> Iterator[EmbeddedPhoto]:
    stage = f"Searching {count(total, 'photo')}"
    with output.progress(stage) as advance:
        for done, photo in enumerate(photos, 1):
            advance(stage, done / total)
            yield photo


def _set_crops_aside(
    photos: Iterable[EmbeddedPhoto], file: IO[bytes]
) -> tuple[list[EmbeddedPhoto], list[int]]:
    """The photos without their crops, and the size of each face's crop in `file`."""
    bare, sizes = [], []
    for photo in photos:
        sizes += [file.write(face.crop or b"") for face in photo.faces]
        bare.append(replace(photo, faces=tuple(replace(face, crop=None) for face in photo.faces)))
    return bare, sizes


def _write_crops(
    faces: Sequence[GroupedFace], sizes: Sequence[int], file: IO[bytes], folder: CropFolder
) -> None:
    digits = len(str(max((face.group or 0 for face in faces), default=0)))
    file.seek(0)
    for number, (face, size) in enumerate(zip(faces, sizes, strict=True), 1):
        if (jpeg := file.read(size)) and face.group:
            name = f"{number}-{Path(face.label).stem[:_LONGEST_STEM]}"
            folder.write(f"group-{face.group:0{digits}}", name, jpeg)


def _print_groups(faces: Iterable[GroupedFace]) -> None:
    files = defaultdict(list)
    for face in faces:
        if face.group:
            files[face.group].append(face.label)
    rows = ((n, len(files[n]), output.first_few(files[n], _FILES_SHOWN)) for n in sorted(files))
    output.table(("group", "faces", "files"), rows, "Nobody appears twice.")


def _summary(photos: Sequence[EmbeddedPhoto], faces: Sequence[GroupedFace]) -> str:
    numbers = [face.group for face in faces if face.group]
    poor = sum(not face.quality.usable for face in faces)
    read = count(sum(not photo.error for photo in photos), "photo")
    return (
        f"{count(len(faces), 'face')} in {read}: {len(numbers):,} in "
        f"{count(len(set(numbers)), 'group')}, {len(faces) - len(numbers) - poor:,} seen once, "
        f"and {poor:,} too poor to tell."
    )
