"""Copies of photos with a box and a name drawn on each face."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from facespace import Box, Identification, IdentifiedItem, InvalidInputError, Outcome, Visit
from facespace_server.cli import output
from facespace_server.cli.files.folders import LocalSample
from facespace_server.imaging import decode
from facespace_server.wording import count

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_COLOURS = {Outcome.MATCH: "#137333", Outcome.UNKNOWN: "#b3261e", Outcome.AMBIGUOUS: "#8f5700"}
_PENDING_COLOUR = "#5f6368"


def annotated(
    samples: Sequence[LocalSample], items: Iterable[IdentifiedItem], target: Path
) -> Iterator[IdentifiedItem]:
    """Write an annotated copy for each item, and then yield the item."""
    copies = _copies(samples, target)
    written = 0
    for sample, copy, item in zip(samples, copies, items, strict=True):
        if not item.error:
            copy.parent.mkdir(parents=True, exist_ok=True)
            draw(Image.fromarray(decode(sample.read())), item.faces).save(copy, quality=90)
            written += 1
        yield item
    output.note(f"Wrote {count(written, 'annotated copy', 'annotated copies')} to {target}.")


def draw(photo: Image.Image, faces: Iterable[Identification | Visit]) -> Image.Image:
    """Mark the faces on a copy of the upright photo. A face with no box fills the picture."""
    copy = photo.convert("RGB")
    canvas = ImageDraw.Draw(copy)
    size = max(12, max(copy.size) // 50)
    font, margin = _font(size), size // 5
    for face in faces:
        if face.outcome is Outcome.NO_FACE:
            continue
        x, y, width, height = face.box or Box(0, 0, copy.width - 1, copy.height - 1)
        colour, text = _COLOURS[face.outcome], output.printable(face.subject or face.outcome)
        if isinstance(face, Visit) and face.pending:
            colour, text = _PENDING_COLOUR, "..."
        canvas.rectangle((x, y, x + width, y + height), outline=colour, width=max(2, size // 7))
        wide, high = font.getlength(text) + 2 * margin, sum(font.getmetrics()) + margin
        left, top = max(0, min(x, copy.width - wide)), min(y + height, copy.height - high)
        canvas.rectangle((left, top, left + wide, top + high), fill=colour)
        canvas.text((left + margin, top + margin // 2), text, fill="white", font=font)
    return copy


def _copies(samples: Sequence[LocalSample], target: Path) -> list[Path]:
    """Where each copy goes: the originals' tree, under `target`."""
    originals = [Path(os.path.abspath(sample.label)) for sample in samples]  # noqa: PTH100
    if target.suffix.lower() not in _SUFFIXES:
        root = os.path.commonpath([path.parent for path in originals])
        copies = [target / path.relative_to(root) for path in originals]
        copies = [c if c.suffix.lower() in _SUFFIXES else Path(f"{c}.jpg") for c in copies]
    elif len(samples) == 1:
        copies = [target]
    else:
        raise InvalidInputError(f"{target} can hold one copy, not {len(samples)}. Name a folder.")
    if {path.resolve() for path in originals} & {path.resolve() for path in copies}:
        raise InvalidInputError(
            f"Copies in {target} would replace originals. Name another --output."
        )
    return copies


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    # Pillow's own font has no accents. Matplotlib's has; find it without the slow import.
    package = find_spec("matplotlib")
    assert package
    assert package.origin
    return ImageFont.truetype(
        Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size
    )
