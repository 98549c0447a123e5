"""Whether two photos show one person. There is no gallery, so a reference gives the threshold."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facespace import ComparedFace, Comparison, Outcome
from facespace.errors import NoFaceError
from facespace_server.imaging import Capture, FaceSample, Layout, Networks, Source, capture
from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks.folder import CALIBRATE, PULL
from facespace_server.imaging.networks.record import Reference
from facespace_server.recognition.calibration import constants, small_gallery
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.descriptors.faces import Embedding, Texture
from facespace_server.recognition.recipe import CheckedRecipe, check_rate
from facespace_server.recognition.training import unfitted
from facespace_subspace import Floats
from facespace_subspace.arrays import Doubles

PAIR_RATE = 0.001
# The rarest share that a reference records, and the rarest that an estimated one can vouch for.
_RAREST_MEASURED, _RAREST_ESTIMATED = 1e-4, 0.01
# What was never seen in n pairs may still happen in 3 of n, at 95% confidence.
_RULE_OF_THREE = 3
# Two soft pictures look alike, whoever they show. So if even the better face's quality is below
# `_GOOD`, the threshold shrinks, by up to this share at the limit of being usable. Both are tuned.
_GOOD, _SHRINKAGE = 0.75, 0.2
USABLE = 0.5
# The shares at which the bulk of the distances is described. A reference has those at 1% and 50%.
_BULK = 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.9, 0.99
_PLACES = "first", "second"


class _Strangers(NamedTuple):
    """How near pairs of different people come to each other."""

    tail: Tail
    rarest: float  # no smaller share of pairs has been measured
    missing: str  # what the server lacks to do better, and how to get it

    def chance(self, distance: float) -> float:
        """The share of pairs within `distance`: the inverse of `Tail.distance`, within limits."""
        shares, gaps = self.tail.log_shares, self.tail.log_gaps
        log_share = np.interp(math.log(max(distance, 1e-30)), gaps, shares, -math.inf, 0)
        return max(math.exp(log_share), self.rarest)


def compare(
    first: Source, second: Source, networks: Networks, rate: float | None = None
) -> Comparison:
    """Compare the main faces of two photos, or the faces in their boxes."""
    return compare_faces([_main_face(each, networks) for each in (first, second)], networks, rate)


def compare_faces(
    pair: Sequence[Capture | None], networks: Networks, rate: float | None = None
) -> Comparison:
    """None stands for a photo with no face."""
    rate = PAIR_RATE if rate is None else rate
    check_rate(rate)
    descriptor = plain_descriptor(PHOTO, networks)
    faces = [_judged(found, descriptor, networks) if found else None for found in pair]
    # Until the faces prove to be there, usable and near enough.
    answer = Comparison(Outcome.NO_FACE, None, 0.0, None, _faults(faces), faces[0], faces[1], None)
    if not all(pair):
        return answer
    samples = [found.sample for found in pair if found]
    space = unfitted.descriptor_space(descriptor, CheckedRecipe(), networks)
    features = space.projection(descriptor(samples, networks))
    distance = max(space.metric.distances(features[:1], features[1:]).item(), 0)
    strangers = _strangers(descriptor, networks, samples, features)
    scale = 1 - float(shrinkage(max(face.quality.score for face in faces if face)))
    answer = replace(
        answer,
        outcome=Outcome.UNKNOWN,
        distance=distance,
        threshold=scale * strangers.tail.distance(rate),
        warning=strangers.missing or _unmeasured(rate, strangers.rarest),
    )
    if not all(face and face.quality.usable for face in faces):
        return answer
    chance = strangers.chance(distance / scale)
    return replace(
        answer,
        outcome=Outcome.MATCH if distance <= answer.threshold else Outcome.UNKNOWN,
        chance=chance,
        explanation=_in_words(chance, at_most=chance == strangers.rarest),
    )


def _main_face(source: Source, networks: Networks) -> Capture | None:
    with suppress(NoFaceError):
        return capture(source, PHOTO, networks, enrolling=False)
    return None


def _judged(found: Capture, descriptor: Descriptor, networks: Networks) -> ComparedFace:
    [quality] = descriptor.quality([found.sample], networks)
    assert found.box is not None
    assert quality is not None
    return ComparedFace(found.box, quality)


def plain_descriptor(layout: Layout, networks: Networks) -> Descriptor:
    """The best descriptor whose distances mean something without a gallery."""
    if not (networks.embedder and networks.embedder.reference):
        networks.refresh()  # What a warning asked for may have been done since.
    embedder = networks.embedder
    return (Embedding if embedder and embedder.reference else Texture).choose(layout, networks)


def _strangers(
    descriptor: Descriptor, networks: Networks, samples: Sequence[FaceSample], features: Floats
) -> _Strangers:
    if descriptor.network and (reference := descriptor.embedder(networks).reference):
        # The nearest pairs are nearer still among people who are photographed in one setting.
        cautious = replace(
            reference, one_in_10000=constants.HOUSEHOLD_SCALE * reference.one_in_10000
        )
        tail = _with_bulk(small_gallery.from_reference(cautious, 1, constants.FAR_SHARE).tail)
        if reference.measured:
            return _Strangers(tail, _rarest_share(reference), "")
        missing = (
            "The embedder's reference distances are estimates, so no chance below 1 in 100 is "
            f"given. Measure them with {CALIBRATE} on the server."
        )
        return _Strangers(tail, _RAREST_ESTIMATED, missing)
    # As for a gallery of one subject: the distance between the two must not move the threshold.
    one_subject = np.zeros(len(samples), np.int64)
    tail = _with_bulk(unfitted.calibrate(descriptor, networks, samples, features, one_subject).tail)
    consequence = "different people are refused but most pairs of one person will be too"
    return _Strangers(tail, _RAREST_ESTIMATED, lack_of_network(networks, consequence))


def lack_of_network(networks: Networks, consequence: str) -> str:
    """Why `plain_descriptor` gave the texture, and what to do about it."""
    lack, remedy = "The server has no embedding network", PULL
    if networks.embedder:
        lack = "The server's embedding network has no reference distances"
        remedy = CALIBRATE
    return f"{lack}, so {consequence}. Run {remedy} there."


def _with_bulk(tail: Tail) -> Tail:
    """Above 1% the distances are about normal. The tail's power law would make them too rare."""
    common, median = tail.distance(0.01), tail.distance(0.5)
    bulk = NormalDist(median, (common - median) / NormalDist().inv_cdf(0.01))
    rare = {share: tail.distance(share) for share in (_RAREST_MEASURED, 0.01)}
    return Tail.through(rare | {share: bulk.inv_cdf(share) for share in _BULK})


def shrinkage(scores: ArrayLike) -> Doubles:
    """By what share strangers come nearer in pictures of these qualities than in good ones."""
    return np.asarray(np.interp(np.asarray(scores), (USABLE, _GOOD), (_SHRINKAGE, 0)))


def _rarest_share(reference: Reference) -> float:
    """The smallest share of pairs that the reference's people were enough to measure."""
    if not reference.people:
        return _RAREST_MEASURED
    pairs = max(math.comb(reference.people, 2), _RULE_OF_THREE)
    return max(_RULE_OF_THREE / pairs, _RAREST_MEASURED)


def _unmeasured(rate: float, rarest: float) -> str | None:
    if rate >= rarest:
        return None
    return (
        f"The embedder's reference measures no rate below {rarest:.2g}, so the threshold for "
        f"{rate:g} is an estimate."
    )


def _faults(faces: Sequence[ComparedFace | None]) -> str:
    """Why the faces cannot be compared. Empty if they can."""
    sentences = []
    for place, face in zip(_PLACES, faces, strict=True):
        if face is None:
            sentences.append(f"The {place} picture shows no face that could be found.")
        elif not face.quality.usable:
            problems = ", ".join(face.quality.problems)
            sentences.append(
                f"The {place} picture is too poor to tell people apart ({problems}). "
                f"{face.quality.advice}"
            )
    return " ".join(sentences)


def _in_words(chance: float, *, at_most: bool) -> str:
    if chance > 0.5:
        return "Most pairs of different people are this alike."
    # Rounded down to two digits, so that the words claim no more than the number.
    pairs = int(1 / chance + 1e-6)
    pairs -= pairs % 10 ** max(len(str(pairs)) - 2, 0)
    about = "At most about" if at_most else "About"
    return f"{about} 1 pair of different people in {pairs:,} is this alike."
