"""A training's report: its measurements, and what they mean for the operator."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facespace import Report
from facespace_server.imaging import Framing, Networks
from facespace_server.imaging.networks.folder import CALIBRATE, PULL
from facespace_server.recognition.calibration import constants
from facespace_server.recognition.calibration.measurement import Measurement
from facespace_server.recognition.calibration.rates import rate_of, stranger_rate
from facespace_server.recognition.corpus import Subset
from facespace_server.recognition.descriptors.base import Descriptor
from facespace_server.recognition.descriptors.faces import Texture
from facespace_server.recognition.training.result import FitResult, held_samples
from facespace_subspace import Floats, class_means

_SHOWN_DISTANCES = 500
# Fewer known faces than this say too little to be given as a rate.
_FEWEST_KNOWN = 20


def write_report(
    fitted: FitResult, whole: Subset, fitted_samples: int, networks: Networks
) -> Report:
    report = Report(
        summary=_summary(fitted),
        notes=(*_notes(fitted, whole, networks), *network_notes(fitted.descriptor, networks)),
        subjects=whole.subjects,
        samples=len(whole),
        fitted_samples=fitted_samples,
        candidates=fitted.candidates,
    )
    if fitted.tried.subjects > 1:
        means = class_means(fitted.features, fitted.tried.labels)
        widest = float(fitted.space.metric.distances(means, means).max())
        report = replace(report, textbook_threshold=widest / 2)
    return _with_rates(report, fitted.measurement, fitted.tried) if fitted.measurement else report


def _with_rates(report: Report, result: Measurement, tried: Subset) -> Report:
    known = len(result.own)
    if known >= _FEWEST_KNOWN:
        rank1 = rate_of(known - result.errors, known)
        report = replace(report, rank1=rank1, recognition=rate_of(result.recognised, known))
    return replace(
        report,
        false_match=stranger_rate(result.count_named(), len(result.strangers), tried.subjects),
        known_distances=even_steps(result.own),
        stranger_distances=even_steps(result.strangers),
    )


def network_notes(descriptor: Descriptor, networks: Networks) -> tuple[str, ...]:
    is_photo = descriptor.layout.framing is Framing.PHOTO
    if networks.embedder or not (is_photo and isinstance(descriptor, Texture)):
        return ()
    return (
        "No face network is installed, so unposed photos are compared by texture alone: strangers "
        "are still refused, but most photos of enrolled people will be too, unless pose and "
        f"setting stay much the same. Run {PULL}, then train again; nobody has to enrol again.",
    )


def _summary(fitted: FitResult) -> str:
    chosen, result = fitted.space.chosen, fitted.measurement
    if chosen.method != "auto":
        ending = f". {fitted.rank_reason}" if fitted.rank_reason else ", as asked."
        return f"Fitted {chosen} on {len(fitted.subset):,} samples{ending}"
    if not fitted.title:
        return (
            f"Compares the {chosen.descriptor} descriptor as it is, because a subspace fitted to "
            "so few people would let strangers match."
        )
    if result is None:
        reason = "there are too few subjects to compare candidates"
    elif len(fitted.candidates) == 1:
        reason = "it is the only candidate"
        if isinstance(fitted.descriptor, Texture):
            reason += " without a face network"
    elif not len(result.own):
        reason = "it is the safest guess when no subject has a second sample to try"
    else:
        reason = (
            f"none of the {len(fitted.candidates)} candidates did better in cross-validation: it "
            f"recognised {result.recognised:,} of {len(result.own):,} held-out samples within the "
            "threshold"
        )
    width = fitted.space.projection.width
    return (
        f"Chose {fitted.title}, in a discriminant subspace of {width} features, because {reason}."
    )


def _notes(fitted: FitResult, whole: Subset, networks: Networks) -> Iterator[str]:
    result, chosen, tried = fitted.measurement, fitted.space.chosen, fitted.tried
    descriptor = fitted.descriptor
    if descriptor.layout.framing is not Framing.TENSOR:
        yield from networks.problems
    embedder = descriptor.embedder(networks) if descriptor.network else networks.embedder
    reference = embedder.reference if embedder else None
    if descriptor.network and reference and not reference.measured:
        use = "threshold" if result is None else "limit for poor pictures"
        yield (
            f"The {use} rests on distances that were {reference.source}, on the strict side, and "
            f"not measured. {CALIBRATE} measures them."
        )
    if embedder and not reference and (descriptor.network or result is None):
        yield (
            "The face network has no reference distances, so it cannot tell poor pictures, and is "
            f"considered only from {constants.FEWEST_FOR_TRIALS} subjects on. Run {CALIBRATE}."
        )
    if result is None:
        kind = "cautious" if chosen.method != "auto" or fitted.title else "fixed"
        yield (
            "The data is too thin to calibrate on. Until more people have usable samples, the "
            f"threshold is a {kind} one, and the false match and recognition rates are unmeasured."
        )
        if chosen.method != "auto":
            yield "It may refuse most known faces. The default recipe suits a tiny gallery better."
        return
    rate = chosen.false_match_rate
    if tried.subjects * rate < 1:
        yield (
            f"The data is too thin to measure a false match rate of {100 * rate:g}%: "
            f"{len(result.strangers):,} trial searches by {tried.subjects:,} subjects. The "
            "threshold is extrapolated, and leans towards refusing."
        )
    if len(result.own) < _FEWEST_KNOWN:
        yield (
            f"The recognition rate is unmeasured: that takes {_FEWEST_KNOWN} samples of subjects "
            "who have more than one."
        )
    if len(tried) < len(whole) and len(whole) > held_samples(descriptor.layout) // 2:
        yield (
            f"Known faces were tried on {len(tried):,} of {len(whole):,} samples, among "
            f"{tried.subjects:,} subjects. The threshold allows for the whole gallery."
        )


def even_steps(distances: Floats) -> tuple[float, ...]:
    """Even steps through the sorted distances, which keep the shape of their histogram."""
    ordered = np.sort(distances[np.isfinite(distances)])
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), _SHOWN_DISTANCES))
    return tuple(ordered[places.round().astype(int)].tolist())
