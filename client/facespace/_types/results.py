"""What enrolling and recognising faces give back."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

lazy import numpy as np
lazy import PIL.Image
lazy from numpy.typing import NDArray

from facespace.errors import FacespaceError, InvalidInputError

# An alias is evaluated only on demand, so decoding a reply by its annotations loads no NumPy.
type AnyArray = NDArray[Any]
type FloatArray = NDArray[np.float32]


class PlainStrEnum(StrEnum):
    """A StrEnum whose repr is that of its string: 'match', not <Outcome.MATCH: 'match'>."""

    def __repr__(self) -> str:
        return repr(self.value)


class Framing(PlainStrEnum):
    """How a gallery reads its images."""

    PHOTO = "photo"
    CROPPED = "cropped"
    TENSOR = "tensor"


class Outcome(PlainStrEnum):
    """The answer to "who is this?"."""

    MATCH = "match"
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"
    NO_FACE = "no_face"


class Box(NamedTuple):
    """A rectangle, in pixels of the full-size picture as sent, once its EXIF has been applied."""

    x: int
    y: int
    width: int
    height: int


class Point(NamedTuple):
    """A place in a picture, in the same pixels as a `Box`."""

    x: float
    y: float


_REMEDIES = {
    "blurred": "Focus the camera and hold it still, or use a sharper photo.",
    "small": "Move closer, or use a larger photo.",
    "dark": "Put more light on the face.",
    "turned": "Face the camera, with the head upright.",
    "covered": "Uncover the eyes, the nose and the mouth.",
    "not a face": "Send a picture of a face, or a box that holds one.",
}


@dataclass(frozen=True, slots=True)
class Quality:
    """Whether a face is good enough to tell people apart.

    `score` runs from 0 to 1, and is below 0.5 when there are `problems`: any of "blurred",
    "small", "dark", "turned", "covered" and "not a face".
    """

    score: float
    problems: tuple[str, ...] = ()

    @property
    def usable(self) -> bool:
        return not self.problems

    @property
    def advice(self) -> str:
        """What to do about the problems."""
        return " ".join(_REMEDIES[problem] for problem in self.problems if problem in _REMEDIES)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A subject near the probe. A smaller distance is nearer; it is not a probability."""

    subject: str
    distance: float
    matched: bool
    sample_id: int
    metadata: dict[str, str]


@dataclass(frozen=True, slots=True)
class Identification:
    """The decision about one face, with the nearest subjects. It is true only for a match.

    `quality` is None for a tensor and for no face. A face that is not usable is unknown.
    """

    outcome: Outcome
    candidates: tuple[Candidate, ...]
    threshold: float
    model_version: int
    box: Box | None
    quality: Quality | None = None
    landmarks: tuple[Point, ...] = ()
    detector_confidence: float | None = None  # That it is a face, and not of who it is.

    @property
    def matched(self) -> bool:
        return self.outcome is Outcome.MATCH

    @property
    def subject(self) -> str | None:
        """The name, or None unless it is a match."""
        return self.candidates[0].subject if self.matched else None

    def __bool__(self) -> bool:
        return self.matched

    def __repr__(self) -> str:
        nearest = ", ".join(f"{c.subject!r} {c.distance:.4g}" for c in self.candidates[:3])
        more = ", ..." if len(self.candidates) > 3 else ""
        problems = self.quality.problems if self.quality else ()
        why = f" ({', '.join(problems)})" if problems else ""
        return (
            f"<Identification {self.outcome}{why}: subject={self.subject!r}, "
            f"threshold={self.threshold:.4g}, candidates=[{nearest}{more}]>"
        )


@dataclass(frozen=True, slots=True)
class Verification:
    """The answer to "is this that person?". It is true only for a match."""

    outcome: Outcome
    distance: float | None
    threshold: float
    model_version: int
    box: Box | None
    quality: Quality | None = None

    @property
    def matched(self) -> bool:
        return self.outcome is Outcome.MATCH

    def __bool__(self) -> bool:
        return self.matched


@dataclass(frozen=True, slots=True)
class DetectedFace:
    """A face in a photo. `confidence` is the detector's score, from 0 to 1.

    `landmarks` are the eyes, the nose and the corners of the mouth, if the server has YuNet.
    """

    box: Box
    landmarks: tuple[Point, ...]
    confidence: float
    quality: Quality


@dataclass(frozen=True, slots=True)
class ComparedFace:
    """The face that was taken from one photo of a pair."""

    box: Box
    quality: Quality


@dataclass(frozen=True, slots=True)
class Comparison:
    """The answer to "are these two one person?". It is true only for a match.

    `chance` is the share of pairs of different people who come this near, or None if a face is
    missing or poor. `explanation` says either in words. `first` or `second` is None for a photo
    with no face. `warning` says what the server lacks for a better answer.
    """

    outcome: Outcome
    distance: float | None
    threshold: float
    chance: float | None
    explanation: str
    first: ComparedFace | None
    second: ComparedFace | None
    warning: str | None

    @property
    def matched(self) -> bool:
        return self.outcome is Outcome.MATCH

    def __bool__(self) -> bool:
        return self.matched

    def __repr__(self) -> str:
        words = " ".join(filter(None, [self.explanation, self.warning]))
        return f"<Comparison {self.outcome}: {words}>"


@dataclass(frozen=True, slots=True)
class IdentifiedItem:
    """The result for one image of `identify_many`: its `faces`, or an `error`."""

    label: str
    faces: tuple[Identification, ...] = ()
    error: FacespaceError | None = None


@dataclass(frozen=True, slots=True)
class EnrolledSample:
    """The sample that holds one image. A `duplicate` was there already: nothing was stored."""

    sample_id: int
    duplicate: bool
    box: Box | None
    quality: Quality | None = None


@dataclass(frozen=True, slots=True)
class EnrollmentWarning:
    """A possible problem with an enrolment that was made.

    `kind` is "matches_other", "far_from_own", "poor_quality" or "no_network".
    `sample_id` is the sample that it is about, and `subject` the other person that it matches,
    by their sample `other_sample_id`.
    """

    kind: str
    message: str
    subject: str | None
    sample_id: int | None = None
    other_sample_id: int | None = None


@dataclass(frozen=True, slots=True)
class Enrollment:
    """A finished enrolment, with one sample for each image."""

    subject: str
    samples: tuple[EnrolledSample, ...]
    warnings: tuple[EnrollmentWarning, ...]
    framing: Framing | None


@dataclass(frozen=True, slots=True)
class EnrolledItem:
    """The result for one item of `enroll_many`: its `sample`, or an `error`.

    `warnings` are about this item, except "no_network", which every item of the first batch gets.
    """

    subject: str
    label: str
    sample: EnrolledSample | None = None
    error: FacespaceError | None = None
    warnings: tuple[EnrollmentWarning, ...] = ()
    framing: Framing | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Reconstruction:
    """A face as the model sees it. `error` is its distance from face space."""

    array: FloatArray = field(repr=False)
    residual: FloatArray = field(repr=False)
    error: float
    rank: tuple[int, ...]
    model_version: int

    @property
    def image(self) -> PIL.Image.Image:
        """`array` as an 8-bit picture. Needs Pillow."""
        if self.array.ndim < 2 or self.array.shape[2:] not in ((), (3,)):
            raise InvalidInputError(
                f"A tensor of shape {self.array.shape} is not a picture. Use its array."
            )
        return PIL.Image.fromarray(self.array.round().clip(0, 255).astype("uint8"))
