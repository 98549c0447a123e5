"""Recipes, the models that they give, and the runs that train them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime

from facespace._types.results import FloatArray, PlainStrEnum
from facespace.errors import FacespaceError

Rank = int | Sequence[int]

_MANY_TRIALS = 100


def _option[T](default: T, text: str) -> T:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class Recipe:
    """A descriptor, a method with its options, a metric and the wanted false match rate.

    None leaves a choice to the method's default. The keyword arguments of `train` and the options
    of the command line are made from these fields.
    """

    method: str = _option("auto", "The projection.")
    descriptor: str | None = _option(None, "What it sees.")
    rank: tuple[int, ...] | None = _option(None, "Components per mode: 40, or 18x4.")
    energy: float | None = _option(None, "Or the share of variance to keep.")
    iterations: int | None = _option(None, "The most passes of mpca.")
    class_means: bool = _option(False, "Use each subject's mean.")
    keep: int | None = _option(None, "Keep the most telling features.")
    lda: bool = _option(False, "Follow with a Fisher discriminant.")
    colour: bool = _option(False, "Keep the colour channels.")
    standardize: bool = _option(False, "Scale inputs to unit variance.")
    metric: str | None = _option(None, "The distance.")
    p: float | None = _option(None, "The exponent of amd.")
    false_match_rate: float = _option(0.01, "The share of strangers that may be given a name.")

    def __str__(self) -> str:
        words = [self.method]
        for name, value in self._options().items():
            text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
            words.append(name if value is True else f"{name}={text.removesuffix('.0')}")
        return " ".join(words)

    def __repr__(self) -> str:
        return f"<Recipe {self}>"

    def _options(self) -> dict[str, object]:
        """The fields after the method that differ from their defaults."""
        values = ((option, getattr(self, option.name)) for option in fields(self)[1:])
        return {option.name: value for option, value in values if value != option.default}


@dataclass(frozen=True, slots=True)
class Rate:
    """A measured proportion, with its 95% interval."""

    value: float
    low: float
    high: float
    trials: int

    @property
    def figure(self) -> str:
        """A percentage, or a count such as "20 of 20" if the trials are too few for 0% or 100%."""
        if self.value in (0, 1) and self.trials < _MANY_TRIALS:
            return f"{self.value * self.trials:.0f} of {self.trials}"
        return f"{self.value:.1%}"

    def __str__(self) -> str:
        if self.value == 1 and self.trials < _MANY_TRIALS:
            return f"{self.figure} (at least {self.low:.1%})"
        return f"{self.figure} ({self.low:.1%} to {self.high:.1%}, {self.trials:,} trials)"


@dataclass(frozen=True, slots=True)
class Trial:
    """How one candidate, of auto or for a rank, did in cross-validation."""

    recipe: str
    errors: int
    trials: int


@dataclass(frozen=True, slots=True)
class Report:
    """What training measured. A rate is None when the samples were too few to measure it."""

    summary: str
    notes: tuple[str, ...] = ()
    subjects: int = 0
    samples: int = 0
    fitted_samples: int = 0
    rank1: Rate | None = None
    false_match: Rate | None = None
    recognition: Rate | None = None
    candidates: tuple[Trial, ...] = ()
    textbook_threshold: float | None = None
    known_distances: tuple[float, ...] = field(default=(), repr=False)
    stranger_distances: tuple[float, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Model:
    """The result of a training. `recipe` is what was asked for; `chosen` has every choice made."""

    version: int
    active: bool
    recipe: Recipe = field(repr=False)
    chosen: Recipe
    report: Report = field(repr=False)
    feature_shape: tuple[int, ...]
    threshold: float
    detector: str | None = field(repr=False)
    network: str | None = field(repr=False)
    erasure_pending: bool = field(repr=False)
    create_time: datetime = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Basis:
    """A model's mean sample, with a (size, rank) basis and its variances per projected mode."""

    mean: FloatArray
    bases: tuple[FloatArray, ...]
    spectra: tuple[FloatArray, ...]

    def __repr__(self) -> str:
        return f"<Basis mean={self.mean.shape}, bases={[basis.shape for basis in self.bases]}>"


class RunState(PlainStrEnum):
    """Whether a run is under way, or how it ended."""

    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True)
class Run:
    """A training or a rollback. `progress` goes from 0 to 1."""

    id: int
    state: RunState
    cause: str
    stage: str
    progress: float
    model_version: int | None
    error: FacespaceError | None
    create_time: datetime
    end_time: datetime | None

    @property
    def done(self) -> bool:
        return self.state is not RunState.RUNNING


Progress = Callable[[Run], object] | None
