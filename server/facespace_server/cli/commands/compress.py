"""`facespace compress`."""

from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy from PIL import Image

from facespace import InvalidInputError, limits
from facespace_server.cli import output
from facespace_server.cli.files import saving
from facespace_server.cli.options import AsJson
lazy import facespace_subspace as subspace
lazy from facespace_server.cli.files.factors import pack_factors, read_factors
lazy from facespace_server.imaging import decode
lazy from facespace_server.threads import blas_threads_for

FACTORS = ".npz"
PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
DEFAULT_RATIO = 0.1


def compress(
    image: Annotated[
        Path,
        typer.Argument(help="An image, or .npz factors to restore.", exists=True, dir_okay=False),
    ],
    target: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A picture for the approximation, or a .npz file for the factors.",
            show_default="NAME-compressed.png",
        ),
    ] = None,
    rank: Annotated[int | None, typer.Option(help="Singular values to keep a channel.")] = None,
    ratio: Annotated[
        float | None,
        typer.Option(
            help="The factors' size, as a share of the raw pixels.", show_default=str(DEFAULT_RATIO)
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Approximate an image by a truncated SVD of each channel, or restore one from its factors."""
    if image.suffix.lower() == FACTORS:
        if rank is not None or ratio is not None:
            raise InvalidInputError(
                f"{image} holds factors, whose rank is fixed. Leave out --rank and --ratio."
            )
        target = target or Path(f"{image.stem}-restored.png")
        _check_target(target, image, PICTURES)
        _restore(image, target, as_json)
    else:
        target = target or Path(f"{image.stem}-compressed.png")
        _check_target(target, image, (*PICTURES, FACTORS))
        _approximate(image, target, rank, ratio, as_json)


def _check_target(target: Path, source: Path, suffixes: tuple[str, ...]) -> None:
    if target.exists() and target.samefile(source):
        raise InvalidInputError(f"That would overwrite {source}. Name another file to write.")
    if target.suffix.lower() not in suffixes:
        raise InvalidInputError(f"Cannot write {target}. End it in one of {', '.join(suffixes)}.")


def _approximate(
    source: Path, target: Path, rank: int | None, ratio: float | None, as_json: bool
) -> None:
    size = source.stat().st_size
    limits.check(str(source), size, limits.IMAGE_BYTES, "bytes", "Use a smaller file.")
    if rank is None and ratio is None:
        ratio = DEFAULT_RATIO
    try:
        pixels = decode(source.read_bytes())
        with blas_threads_for(pixels.size):
            factors, share = subspace.compress(pixels, rank, ratio=ratio)
    except (InvalidInputError, subspace.SubspaceError) as error:
        raise InvalidInputError(output.about(str(source), str(error))) from error

    # Quality is measured on the file, so that it counts the rounding and any lossy encoding.
    if target.suffix.lower() == FACTORS:
        saving.save_bytes(target, pack_factors(factors))
        copy = read_factors(target).restore().round().clip(0, 255)
    else:
        saving.save_array(target, factors.restore())
        with Image.open(target) as written:
            copy = np.asarray(written.convert("L" if pixels.ndim == 2 else "RGB"))
    psnr = subspace.psnr(pixels, copy)

    written_size = target.stat().st_size
    facts = {"output": target, "rank": factors.rank, "bytes": written_size, "input_bytes": size}
    output.result(
        facts | {"raw_bytes": pixels.size, "psnr": psnr, "singular_share": share},
        as_json,
        f"Wrote {target} at rank {factors.rank}: {written_size:,} bytes, against {size:,} for "
        f"{source} and {pixels.size:,} of raw pixels. PSNR {psnr:.1f} dB, with {share:.1%} of the "
        "singular values' sum kept.",
    )
    if target.suffix.lower() == FACTORS and written_size >= size:
        output.note(f"The factors are no smaller than {source}. A lower rank would shrink them.")


def _restore(source: Path, target: Path, as_json: bool) -> None:
    factors = read_factors(source)
    saving.save_array(target, factors.restore())
    size = target.stat().st_size
    output.result(
        {"output": target, "rank": factors.rank, "bytes": size},
        as_json,
        f"Wrote {target} from factors of rank {factors.rank}: {size:,} bytes.",
    )
