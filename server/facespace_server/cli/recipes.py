"""The options that make up a recipe."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

from facespace_server.cli.options import numbers
from facespace_server.recognition.recipe import DESCRIPTORS, METHODS, METRICS, CheckedRecipe


def _option(name: str, text: str, *choices: str) -> Any:
    return typer.Option(
        f"--{name}",
        help=f"{text}: {', '.join(choices)}." if choices else text,
        autocompletion=lambda: list(choices),
        rich_help_panel="Recipe",
    )


@dataclass(frozen=True)
class RecipeFlags:
    """A recipe as it is typed. A command takes it with `options.grouped`."""

    method: Annotated[str, _option("method", "The projection", *METHODS)] = "auto"
    descriptor: Annotated[str | None, _option("descriptor", "What it sees", *DESCRIPTORS)] = None
    rank: Annotated[str | None, _option("rank", "Components per mode: 40, or 18x4.")] = None
    energy: Annotated[float | None, _option("energy", "Or the share of variance to keep.")] = None
    iterations: Annotated[int | None, _option("iterations", "The most passes of mpca.")] = None
    class_means: Annotated[bool, _option("class-means", "Use each subject's mean.")] = False
    keep: Annotated[int | None, _option("keep", "Keep the most telling features.")] = None
    lda: Annotated[bool, _option("lda", "Follow with a Fisher discriminant.")] = False
    colour: Annotated[bool, _option("colour", "Keep the colour channels.")] = False
    standardize: Annotated[bool, _option("standardize", "Scale inputs to unit variance.")] = False
    metric: Annotated[str | None, _option("metric", "The distance", *METRICS)] = None
    p: Annotated[float | None, _option("p", "The exponent of amd.")] = None
    false_match_rate: Annotated[
        float, _option("false-match-rate", "The share of strangers that may be given a name.")
    ] = CheckedRecipe.false_match_rate

    def options(self) -> dict[str, Any]:
        """The keyword arguments of `Recipe`, and of the SDK's `train`."""
        return asdict(self) | {"rank": numbers(self.rank, "--rank")}
