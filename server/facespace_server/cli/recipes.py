"""A recipe on the command line: as one option for each field of `Recipe`, or as one text."""

from collections.abc import Callable
from dataclasses import Field, asdict, dataclass, fields, make_dataclass
from typing import Annotated, Any, get_args, get_type_hints

import typer

from facespace import Recipe
from facespace_server.cli.options import numbers
from facespace_server.recognition.descriptors import DESCRIPTORS
from facespace_server.recognition.recipe import METHODS, METRICS

_CHOICES = {"method": METHODS, "descriptor": tuple(DESCRIPTORS), "metric": METRICS}
# A rank is typed as text, such as 18x4.
_TYPES: dict[str, Any] = get_type_hints(Recipe) | {"rank": str | None}


def _flag(field: Field[Any]) -> tuple[str, Any, Any]:
    text, choices = field.metadata["help"], _CHOICES.get(field.name, ())
    option = typer.Option(
        f"--{field.name.replace('_', '-')}",
        help=f"{text.removesuffix('.')}: {', '.join(choices)}." if choices else text,
        autocompletion=lambda: list(choices),
        rich_help_panel="Recipe",
    )
    return field.name, Annotated[_TYPES[field.name], option], field.default


_Flags: Any = make_dataclass("_Flags", map(_flag, fields(Recipe)), frozen=True)


@dataclass(frozen=True)
class RecipeFlags(_Flags):  # type: ignore[misc]
    """A recipe as it is typed. A command takes it with `options.grouped`."""

    def options(self) -> dict[str, Any]:
        """The keyword arguments of `Recipe`, and of the SDK's `train`."""
        return asdict(self) | {"rank": numbers(self.rank, "--rank")}


def read_recipe(text: str) -> dict[str, Any]:
    """Read the keyword arguments of `Recipe` from what `str(recipe)` gives."""
    switches = [name for name, kind in _TYPES.items() if kind is bool]
    # get_args takes the int out of `int | None`.
    readers: dict[str, Callable[[str], object]] = {
        name: get_args(kind)[0] if get_args(kind) else kind
        for name, kind in _TYPES.items()
        if name not in ("method", *switches)
    }
    readers["rank"] = lambda value: numbers(value, "--recipe")

    method, *words = text.split() or [""]
    options: dict[str, Any] = {"method": method}
    for word in words:
        name, equals, value = word.partition("=")
        name = name.replace("-", "_")
        try:
            options[name] = True if name in switches and not equals else readers[name](value)
        except KeyError, ValueError:
            choices = ", ".join([*(f"{name}=..." for name in readers), *switches])
            raise typer.BadParameter(
                f"Cannot read {word!r}. A recipe is a method, then any of {choices}.",
                param_hint="--recipe",
            ) from None
    return options
