"""Whether a face is good enough to tell people apart.

Each check gives a grade: 0 at its limit and 1 for a typical good face. Fewer than 3 in 1,000
ordinary faces come near a limit; `make constants` prints where they fall.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from facespace import Framing, Quality
from facespace_server.imaging import degradation
from facespace_server.imaging.alignment import align, embed, found_landmarks, is_small, with_hashes
from facespace_server.imaging.drawn import draw_aligned
from facespace_server.imaging.networks import Networks
from facespace_server.imaging.networks.embedder import Embedder, unit
from facespace_server.imaging.pixels import cut, to_grey
from facespace_server.imaging.samples import Array, FaceSample, Floats, Layout


class QualityCheck(NamedTuple):
    problem: str
    limit: float
    typical: float

    def grade(self, value: float) -> float:
        return (value - self.limit) / (self.typical - self.limit)


CHECKS = {
    "detail down": QualityCheck("blurred", 0.70, 1.4),
    "detail across": QualityCheck("blurred", 0.52, 1.1),
    "evenness": QualityCheck("blurred", 0.18, 0.7),
    "grain": QualityCheck("dark", 0.85, 0.4),
    "mouth": QualityCheck("covered", 0.22, 1.0),
    "yaw": QualityCheck("turned", 0.5, 0.08),
    "likeness": QualityCheck("not a face", 0.25, 0.5),
}
_MEASURES = (*CHECKS, "brightness")
# Below this mean grey value, every problem is reported as "dark", which is its cause.
_DIM = 25
_THUMBNAIL = 48
_EYES, _MOUTH = np.s_[6:22, 6:42], np.s_[30:43, 12:36]
_DRAWN_FACES = 8


def assess(
    samples: Sequence[FaceSample],
    layout: Layout,
    networks: Networks,
    *,
    embedded: bool | None = None,
) -> list[Quality | None]:
    """Each sample's quality, with the check by the current embedder if `embedded`.

    By default photos get that check. Cropped faces do not: texture tells them apart in any light.
    """
    if embedded is None:
        embedded = layout.framing is Framing.PHOTO
    return assess_with(networks.embedder if embedded else None, samples, layout, networks)


def assess_with(
    embedder: Embedder | None, samples: Sequence[FaceSample], layout: Layout, networks: Networks
) -> list[Quality | None]:
    """Each sample's quality, including whether `embedder` can read it. Tensors are not judged."""
    if layout.framing is Framing.TENSOR:
        return [None] * len(samples)
    judge = partial(_quality, layout=layout, networks=networks, embedder=embedder)
    key = "quality", networks.detector, embedder
    if embedder and embedder.reference and len(samples) > 1:
        embed(samples, layout, networks, networks.aligner(layout), embedder)  # All at once.
    return [sample.derive(key, judge) for sample in samples]


def is_usable(quality: Quality | None) -> bool:
    return quality is None or quality.usable


def measure(sample: FaceSample, layout: Layout, networks: Networks) -> dict[str, float]:
    """The values of those of `CHECKS` that apply to the sample, and its "brightness"."""
    detector = networks.detector if layout.framing is Framing.PHOTO else None

    def as_rows(some: Sequence[FaceSample]) -> Floats:
        found = (_measure(each, layout, networks, detector) for each in some)
        return np.array([[one.get(key, np.nan) for key in _MEASURES] for one in found], np.float32)

    name = with_hashes("quality", networks, detector)
    [row] = FaceSample.describe_each([sample], name, as_rows)
    values = zip(_MEASURES, row.tolist(), strict=True)
    return {key: value for key, value in values if not math.isnan(value)}


def _measure(
    sample: FaceSample, layout: Layout, networks: Networks, detector: str | None
) -> dict[str, float]:
    thumbnail = _thumbnail(align(sample, layout, networks, detector))
    values = _measure_pixels(thumbnail)
    # Pixelation is measured before alignment, which would rotate the blocks.
    box = sample.box if detector else None
    values["evenness"] = _evenness(_thumbnail(cut(sample.pixels, box)) if box else thumbnail)
    if detector:
        landmarks = found_landmarks(sample, networks, detector)
        if landmarks is None:  # Only the caller's box says that this is a face.
            values["likeness"] = float(_shading(thumbnail) @ _usual_shading())
        else:
            values["yaw"] = _yaw(landmarks)
    return values


def nearest_unreadable(
    sample: FaceSample, layout: Layout, networks: Networks, embedder: Embedder
) -> tuple[str, float]:
    """The kind of unreadable picture whose embedding is nearest to the sample's, and how near."""
    problems, centres = _unreadable_embeddings(embedder)
    [embedding] = embed([sample], layout, networks, networks.aligner(layout), embedder)
    distances = 1 - centres @ embedding
    return problems[distances.argmin()], float(distances.min())


def _quality(
    sample: FaceSample, layout: Layout, networks: Networks, embedder: Embedder | None
) -> Quality:
    values = measure(sample, layout, networks)
    grades = [
        (check.problem, check.grade(values[name]))
        for name, check in CHECKS.items()
        if name in values
    ]
    if embedder and (reference := embedder.reference):
        problem, distance = nearest_unreadable(sample, layout, networks, embedder)
        if problem == "dark" and values["brightness"] >= _DIM:
            problem = "blurred"  # To the network, any noise or artefact looks like low light.
        if problem == "not a face" and "likeness" not in values:
            problem = "blurred"  # It is a face: a detector found it, or the gallery is cropped.
        typical = (reference.unreadable + reference.median) / 2
        readable = QualityCheck(problem, reference.unreadable, typical)
        grades.append((problem, readable.grade(distance)))
    problems = [problem for problem, grade in grades if grade < 0]
    worst = min(grade for _, grade in grades)
    score = min(max(0.5 + worst / 2, 0), 1)
    return Quality(score, _causes(problems, sample, values["brightness"]))


def _causes(problems: list[str], sample: FaceSample, brightness: float) -> tuple[str, ...]:
    """The problems, reduced to the causes that a user can correct."""
    if problems and brightness < _DIM:
        return ("dark",)
    if "not a face" in problems:
        return ("not a face",)
    if is_small(sample):
        problems = ["small" if problem == "blurred" else problem for problem in problems]
    return tuple(dict.fromkeys(problems))


def _thumbnail(face: Array) -> Floats:
    """From the brows to the chin, without the hair and the background."""
    height, width = face.shape[:2]
    top, bottom, side = int(0.23 * height), int(0.07 * height), int(0.16 * width)
    inner = to_grey(face)[top : height - bottom, side : width - side].astype(np.float32)
    return np.asarray(cv2.resize(inner, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA))


def _measure_pixels(thumbnail: Floats) -> dict[str, float]:
    """All but the brightness are ratios, taken on the logarithm, so that the light cancels."""
    logs = cv2.log(thumbnail + 8)
    fine, coarse = _smoothed(logs, 0.8), _smoothed(logs, 2.5)
    features = cv2.absdiff(fine, _smoothed(logs, 1.6))
    return {
        "brightness": cv2.mean(thumbnail)[0],
        "detail down": _detail(fine, coarse),
        "detail across": _detail(cv2.transpose(fine), cv2.transpose(coarse)),
        "grain": _ratio(_mean_difference(logs, fine), _mean_difference(fine, coarse)),
        "mouth": _ratio(cv2.mean(features[_MOUTH])[0], cv2.mean(features[_EYES])[0]),
    }


def _detail(fine: Array, coarse: Array) -> float:
    """Down the rows: the fine picture's second derivative, relative to the coarse one's first."""
    slopes = fine[1:] - fine[:-1]
    bending = _mean_difference(slopes[1:], slopes[:-1])
    return _ratio(bending, _mean_difference(coarse[1:], coarse[:-1]))


def _evenness(thumbnail: Floats) -> float:
    """Of the steps from row to row or column to column, the lower quartile over the mean.

    It is low for a pixelated picture, in which most rows and columns equal the next.
    """
    ratios = []
    for lines in thumbnail, cv2.transpose(thumbnail):
        steps = sorted(cv2.absdiff(lines[1:], lines[:-1]).sum(axis=1).tolist())
        ratios.append(_ratio(steps[len(steps) // 4], sum(steps) / len(steps)))
    return max(ratios)


def _yaw(landmarks: Floats) -> float:
    """How far the nose is to one side, in heights from the eyes to the mouth."""
    left_eye, right_eye, nose, left_corner, right_corner = (landmarks @ [1, 1j]).tolist()
    eyes, mouth = (left_eye + right_eye) / 2, (left_corner + right_corner) / 2
    across = right_eye - left_eye + right_corner - left_corner
    sideways = ((nose - (eyes + mouth) / 2) * across.conjugate()).real
    return _ratio(abs(sideways), abs(across) * abs(eyes - mouth))


def _shading(thumbnail: Floats) -> Floats:
    """Where the picture is darker and lighter than its surroundings, as a unit vector."""
    logs = cv2.log(thumbnail + 8)
    contrast = _smoothed(logs, 1.6) - _smoothed(logs, 5)
    contrast /= _smoothed(np.abs(contrast), 5) + 0.3 * np.abs(contrast).mean() + 1e-6
    cells = cv2.resize(contrast, (12, 12), interpolation=cv2.INTER_AREA).ravel()
    return unit(cells - cells.mean())


@cache
def _usual_shading() -> Floats:
    faces = [each for face in _drawn_faces() for each in (face, cv2.flip(face, 1))]
    return unit(np.mean([_shading(_thumbnail(face)) for face in faces], axis=0))


@lru_cache(maxsize=2)
def _unreadable_embeddings(embedder: Embedder) -> tuple[list[str], Floats]:
    """Problems, and for each the mean embedding of faces that it has made unreadable.

    A network gives nearly the same few embeddings to all the faces that it cannot read (Deng et al.
    2023, "Harnessing Unrecognizable Faces"). Degraded drawn faces get those embeddings too.
    """
    random, faces = np.random.default_rng(0), _drawn_faces()
    degraded = [
        ("blurred", [cv2.GaussianBlur(face, (0, 0), 6) for face in faces]),
        ("blurred", [cv2.blur(face, (35, 1)) for face in faces]),
        ("blurred", [degradation.pixelated(face, 15) for face in faces]),
        ("dark", [degradation.underexposed(face, random, 0.03) for face in faces]),
        ("turned", [cv2.flip(face, 0) for face in faces]),
        ("not a face", [random.integers(0, 256, (8, 8), np.uint8) for _ in faces]),
    ]
    centres = [embedder.embed(pictures).mean(axis=0) for _, pictures in degraded]
    return [problem for problem, _ in degraded], unit(np.stack(centres))


@cache
def _drawn_faces() -> list[Array]:
    return [draw_aligned(person) for person in range(_DRAWN_FACES)]


def _smoothed(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _mean_difference(one: Array, other: Array) -> float:
    return cv2.norm(one, other, cv2.NORM_L1) / one.size


def _ratio(above: float, below: float) -> float:
    return above / (below + 1e-9)
