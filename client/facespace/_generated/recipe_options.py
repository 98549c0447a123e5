"""Generated from _types/models.py by `make stubs`. Do not edit."""

from typing import TypedDict

from facespace._types.models import Rank


class RecipeOptions(TypedDict, total=False):
    """The keyword arguments of `train`. None leaves a choice to the server."""

    method: str | None
    descriptor: str | None
    rank: Rank | None
    energy: float | None
    iterations: int | None
    class_means: bool | None
    keep: int | None
    lda: bool | None
    colour: bool | None
    standardize: bool | None
    metric: str | None
    p: float | None
    false_match_rate: float | None
