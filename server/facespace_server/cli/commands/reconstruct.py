"""`facespace reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from facespace import InvalidInputError
from facespace_server.cli import output
from facespace_server.cli.connection import GalleryConnection
from facespace_server.cli.files import saving
from facespace_server.cli.files.folders import find_one
from facespace_server.cli.options import AsJson, FaceBox, grouped, numbers


@grouped
def reconstruct(
    image: Annotated[Path, typer.Argument(help="An image or an array.")],
    server: GalleryConnection,
    target: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A picture, or a .npy file.", show_default="NAME-reconstructed"
        ),
    ] = None,
    residual: Annotated[
        Path | None, typer.Option(help="Also write the difference. In a picture, 0 is grey.")
    ] = None,
    rank: Annotated[
        str | None, typer.Option(help="A lower rank than the model's: 20, or 9x4.")
    ] = None,
    box: FaceBox = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild a face from the model's basis, and say how far it is from face space."""
    sample = find_one(image)
    suffix = ".png" if isinstance(sample.content, Path) else ".npy"
    target = target or Path(f"{image.stem}-reconstructed{suffix}")
    if image.resolve() in (path.resolve() for path in (target, residual) if path):
        raise InvalidInputError(f"That would overwrite {image}. Name another file to write.")
    with server.open() as gallery:
        result = gallery.reconstruct(
            sample.picture(numbers(box, "--box")), rank=numbers(rank, "--rank")
        )
    saving.save_array(target, result.array)
    if residual:
        saving.save_array(residual, result.residual, zero=128)
    facts = {"output": target, "residual": residual, "rank": result.rank, "error": result.error}
    output.result(
        facts | {"model_version": result.model_version},
        as_json,
        f"Wrote {target}, at rank {output.dimensions(result.rank)} of model "
        f"{result.model_version}. Distance from face space: {result.error:.1f}.",
    )
