"""What a training is asked to do, and which combinations make sense."""

import math
from dataclasses import dataclass, replace
from typing import Self

import facespace
from facespace.errors import InvalidInputError
from facespace_server.recognition.descriptors import DEFAULT_DESCRIPTOR, DESCRIPTORS, DescriptorSpec

METHODS = ("auto", "pca", "2dpca", "bdpca", "mpca")
METRICS = ("euclidean", "cosine", "amd", "mad")

# The rank of a recipe whose training chooses it. It cannot be None: the first release stored that
# for "keep 95% of the energy", and its galleries must go on being refitted so.
_CHOSEN_IN_TRAINING = ()

_RANK_FORMS = {"pca": (1, "40"), "2dpca": (1, "7"), "bdpca": (2, "(18, 4)")}
_AUTO_OPTIONS = ("descriptor", "false_match_rate")


@dataclass(frozen=True, repr=False)
class CheckedRecipe(facespace.Recipe):
    """A recipe that makes sense.

    What depends on the gallery, such as a rank that is too high for it, is checked by the training.
    """

    def __post_init__(self) -> None:
        if self.rank is not None:  # JSON hands back a list
            object.__setattr__(self, "rank", tuple(self.rank))
        self._check_values()
        self._check_combination()

    def __str__(self) -> str:
        return str(replace(self, rank=None)) if self.chooses_rank else super().__str__()

    def as_requested(self) -> Self:
        """The meaning of a new request: with no rank or energy, the training chooses the rank."""
        if self.method != "auto" and self.rank is None and self.energy is None:
            return replace(self, rank=_CHOSEN_IN_TRAINING)
        return self

    @property
    def chooses_rank(self) -> bool:
        return self.rank == _CHOSEN_IN_TRAINING

    @property
    def metric_name(self) -> str:
        """The metric asked for, or else the one that suits the method's features."""
        if self.metric is not None:
            return self.metric
        if self.method == "auto" or self.lda or self._descriptor_spec.needs_embedder:
            return "cosine"
        keeps_matrix = self.method in ("2dpca", "bdpca") and self.keep is None
        return "amd" if keeps_matrix else "euclidean"

    @property
    def _descriptor_spec(self) -> DescriptorSpec:
        return DESCRIPTORS[self.descriptor or DEFAULT_DESCRIPTOR]

    def _check_values(self) -> None:
        for name, choices in (
            ("method", METHODS),
            ("descriptor", (None, *DESCRIPTORS)),
            ("metric", (None, *METRICS)),
        ):
            value, known = getattr(self, name), ", ".join(filter(None, choices))
            _refuse(value not in choices, f"There is no {name} {value!r}. Choose one of {known}.")
        for name, least in (("keep", 1), ("iterations", 0)):
            count = getattr(self, name)
            _refuse(
                count is not None and count < least,
                f"{name} is {count}; it must be at least {least}.",
            )
        _refuse(
            any(count < 1 for count in self.rank or ()),
            f"rank is {self.rank}; it must keep at least 1 component of each mode.",
        )
        _refuse(
            self.energy is not None and not 0 < self.energy <= 1,
            f"energy is {self.energy}; it is a share above 0 and up to 1, such as 0.95.",
        )
        _refuse(
            self.p is not None and not 0 < self.p < math.inf,
            f"p is {self.p}; it must be a number above 0, such as 0.25.",
        )
        check_rate(self.false_match_rate)

    def _check_combination(self) -> None:
        method, metric = self.method, self.metric_name
        if method == "auto":
            extra = " and ".join(name for name in self._options() if name not in _AUTO_OPTIONS)
            _refuse(
                bool(extra),
                f"auto makes its own choices, so it cannot take {extra}. "
                f"Name a method as well: {', '.join(METHODS[1:])}.",
            )
        _refuse(
            self.rank is not None and self.energy is not None,
            "rank and energy both say how many components to keep. Give one of them.",
        )
        if self.rank and method in _RANK_FORMS:
            length, example = _RANK_FORMS[method]
            _refuse(
                len(self.rank) != length,
                f"{method} takes a rank of {length} number{'s' * (length > 1)}, "
                f"such as {example}, not {self.rank}.",
            )
        _refuse(
            self.iterations is not None and method != "mpca",
            f"Only mpca iterates; {method} is solved in one step. Leave iterations out.",
        )
        needs_matrix = method in ("2dpca", "bdpca")
        _refuse(
            needs_matrix and not self._descriptor_spec.is_raw,
            f"{method} needs a matrix, and the {self.descriptor} descriptor is a vector. Use pca.",
        )
        _refuse(
            needs_matrix and self.colour,
            f"{method} needs a matrix, and a colour image has three modes. Use mpca or pca.",
        )
        _refuse(
            self.colour and not self._descriptor_spec.is_raw,
            f"colour applies to pixels, not to the {self.descriptor} descriptor. Leave one out.",
        )
        _refuse(
            metric == "amd" and (method == "pca" or self.keep is not None or self.lda),
            "amd compares feature matrices column by column, but pca, keep and lda give vectors. "
            "Use euclidean or cosine.",
        )
        _refuse(
            metric == "mad" and self.lda,
            "mad weighs features by eigenvalues, which lda mixes up. Use euclidean or cosine.",
        )
        _refuse(
            self.p is not None and metric != "amd",
            f"p is the exponent of amd, but the metric is {metric}. Leave p out.",
        )


def check_rate(rate: float) -> None:
    """Refuse a false match rate that is not between 0 and 1."""
    _refuse(
        not 0 < rate < 1,
        f"false_match_rate is {rate}; it is a share above 0 and below 1, such as 0.01 for 1%.",
    )


def _refuse(wrong: bool, reason: str) -> None:
    if wrong:
        raise InvalidInputError(reason)
