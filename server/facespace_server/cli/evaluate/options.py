"""The options of `facespace evaluate`: how to split the faces, and what to compare on them."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from facespace_server.cli.options import numbers
from facespace_server.cli.recipes import RecipeFlags, read_recipe
from facespace_server.recognition.recipe import METHODS, CheckedRecipe

MOST_RANKS = 500


class SplitKind(StrEnum):
    FIRST = "first"
    RANDOM = "random"
    LEAVE_ONE_OUT = "leave-one-out"


def _split(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Split", **settings)


def _recipe(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Recipe", **settings)


@dataclass(frozen=True)
class SplitFlags:
    split: Annotated[
        SplitKind | None,
        _split(metavar="KIND", help="first, random or leave-one-out.", show_default="first"),
    ] = None
    enroll: Annotated[
        int | None,
        _split(
            "--enroll", "-k", min=1, help="Samples to enrol of each person.", show_default="half"
        ),
    ] = None
    repeats: Annotated[
        int | None, _split(min=1, max=1000, help="Random splits to draw.", show_default="5")
    ] = None
    seed: Annotated[int | None, _split(help="Of the random splits.", show_default="0")] = None
    probes: Annotated[
        list[Path] | None,
        _split(metavar="FOLDER", help="Enrol everything, and search for these; repeatable."),
    ] = None
    strangers: Annotated[
        Path | None, _split(metavar="FOLDER", help="Images of people who are not enrolled.")
    ] = None
    sequences: Annotated[
        bool, _split("--sequences", help="A person's probes in one folder or .npz are one probe.")
    ] = False
    open_set: Annotated[bool, _split(help="Measure how strangers are refused.")] = True
    max_probes: Annotated[int, _split(min=1, help="Past this many a split, take a sample.")] = 2000

    @property
    def kind(self) -> SplitKind:
        return self.split or (SplitKind.RANDOM if self._is_seeded else SplitKind.FIRST)

    @property
    def _is_seeded(self) -> bool:
        return self.repeats is not None or self.seed is not None

    def check(self) -> None:
        """Refuse an option that would have no effect."""
        if self.probes and (self.split or self.enroll or self._is_seeded):
            clash = (
                "--probes is a split already. Leave out --split, --enroll, --repeats and --seed."
            )
        elif self._is_seeded and self.kind is not SplitKind.RANDOM:
            clash = "--repeats and --seed belong to --split random."
        elif self.kind is SplitKind.LEAVE_ONE_OUT and (self.enroll or self.sequences):
            clash = "Leave-one-out enrols all but one sample. Leave out --enroll and --sequences."
        elif self.strangers and not self.open_set:
            clash = "--strangers are for the open set. Leave out --no-open-set."
        else:
            return
        raise typer.BadParameter(clash)


@dataclass(frozen=True)
class ComparisonFlags(RecipeFlags):
    method: Annotated[
        list[str] | None,
        _recipe(
            metavar="METHOD",
            help=f"With the options below; repeatable: {', '.join(METHODS)}.",
            autocompletion=lambda: list(METHODS),
        ),
    ] = None
    recipe: Annotated[
        list[str] | None,
        _recipe(metavar="WORDS", help="A whole recipe, as 'bdpca rank=18x4 p=0.125'; repeatable."),
    ] = None
    sweep: Annotated[
        str | None, _recipe(metavar="RANKS", help="Try these too: 1-10, 10-100:10 or 9x4,18x4.")
    ] = None

    def named(self) -> list[CheckedRecipe]:
        """The recipes that were asked for, if any."""
        options = self.options()
        del options["method"], options["recipe"], options["sweep"]
        plain = CheckedRecipe(false_match_rate=self.false_match_rate)
        methods = self.method or ["auto"]
        # Beside a named method, auto is the yardstick, and the options are not meant for it.
        alone = set(methods) == {"auto"}
        recipes = [CheckedRecipe(m, **options) if alone or m != "auto" else plain for m in methods]
        if not self.method and recipes == [plain]:
            recipes = []
        recipes += (replace(plain, **read_recipe(text)) for text in self.recipe or ())
        if self.sweep is not None and {recipe.method for recipe in recipes} == {"auto"}:
            raise typer.BadParameter("auto has no rank to sweep. Name a --method, such as pca.")
        return list(dict.fromkeys(recipes))

    def ranks(self) -> list[tuple[int, ...]]:
        """The ranks to sweep."""
        ranks: list[tuple[int, ...]] = []
        for part in self.sweep.split(",") if self.sweep is not None else ():
            if span := re.fullmatch(r"(\d{1,9})-(\d{1,9})(?::0*([1-9]\d{0,8}))?", part.strip()):
                steps = range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))
                some: list[tuple[int, ...]] = [(step,) for step in steps[: MOST_RANKS + 1]]
            else:
                some = [numbers(part, "--sweep") or ()]
            ranks += some
            if not some or min(map(min, some)) < 1 or len(ranks) > MOST_RANKS:
                raise typer.BadParameter(
                    f"{self.sweep!r} must name 1 to {MOST_RANKS} ranks, each from 1 up, "
                    "as 1-10, 10-100:10 or 9x4,18x4 do.",
                    param_hint="--sweep",
                )
        return ranks
