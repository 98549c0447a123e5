"""Options that several commands take, and a way to declare a group of them once."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from facespace_server.directory import NETWORKS_FOLDER

DEFAULT_DATA = Path("facespace-data")
DEFAULT_GALLERY = "default"

Data = Annotated[
    Path,
    typer.Option("--data", envvar="FACESPACE_DATA", metavar="DIR", help="The data directory."),
]
NetworksFolder = Annotated[
    Path | None,
    typer.Option(
        "--networks",
        envvar="FACESPACE_NETWORKS",
        metavar="DIR",
        help="The folder of network files.",
        show_default="DATA/networks",
    ),
]
GalleryName = Annotated[
    str, typer.Option("--gallery", "-g", envvar="FACESPACE_GALLERY", help="The gallery.")
]
OnlyGallery = Annotated[str | None, typer.Option("--gallery", "-g", help="Only this gallery.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, for spreadsheets.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
FramingName = Annotated[
    str | None,
    typer.Option(
        "--framing",
        metavar="photo|cropped|tensor",
        help="photo: find the face. cropped: the image is the face. tensor: plain arrays.",
        show_default="detected from the first images",
        autocompletion=lambda: ["photo", "cropped", "tensor"],
    ),
]
NamePattern = Annotated[
    str | None,
    typer.Option(
        "--name-pattern",
        metavar="PATTERN",
        help="Take names from file names: '{name}_*', or a regular expression with one group.",
    ),
]
FalseMatchRate = Annotated[
    float | None,
    typer.Option(
        "--false-match-rate",
        help="The share of strangers that may be given a name.",
        show_default="the model's",
    ),
]
FaceBox = Annotated[
    str | None,
    typer.Option("--box", metavar="X,Y,WIDTH,HEIGHT", help="Which face, in a photo of several."),
]
SourceLabel = Annotated[
    str,
    typer.Option(
        "--label", help="The source of the sightings, if any are kept.", show_default="the file"
    ),
]


def networks_folder(data: Path, networks: Path | None) -> Path:
    return networks or data / NETWORKS_FOLDER


def check_one_format(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise typer.BadParameter("Give --csv or --json, not both.")


def numbers(text: str | None, option: str) -> tuple[int, ...] | None:
    """Read "40", "18x4" or "18,4"."""
    if text is None:
        return None
    if not re.fullmatch(r"\d{1,9}(\s*[x,]\s*\d{1,9})*", text.strip()):
        raise typer.BadParameter(
            f"{text!r} is not whole numbers with x or commas between them.", param_hint=option
        )
    return tuple(map(int, re.findall(r"\d+", text)))


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """Read KEY=VALUE texts."""
    for text in texts or ():
        if "=" not in text:
            raise typer.BadParameter(f"{text!r} is not KEY=VALUE.", param_hint=option)
    return dict(text.split("=", 1) for text in texts or ())


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses, each of whose fields becomes one of its options."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    group_fields: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            group_fields += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def with_groups(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*(values.pop(field.name) for field in dataclasses.fields(group)))
        command(**values)

    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters + group_fields
    ]
    with_groups.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return with_groups
