"""A training's report: its measurements, and what they mean for the operator."""

from collections.abc import Iterator

import numpy as np

from facespace import Rate, Report
from facespace_server.imaging import Framing
from facespace_server.recognition import tiny
from facespace_server.recognition.descriptors import PULL, Descriptor
from facespace_server.recognition.fitting import Fitted
from facespace_server.recognition.measuring import Measurement
from facespace_server.recognition.rates import rate_of
from facespace_server.recognition.sampling import Part
from facespace_subspace import Floats, class_means

_SHOWN_DISTANCES = 500


def write_report(fitted: Fitted, whole: Part, traces: int, has_embedder: bool) -> Report:
    means = class_means(fitted.features, fitted.tried.labels)
    textbook = float(fitted.fit.metric.distances(means, means).max()) / 2
    result = fitted.measurement
    known = len(result.own) if result else 0
    return Report(
        summary=_summary(fitted),
        notes=(
            *_notes(fitted, whole, has_embedder),
            *network_notes(fitted.descriptor, has_embedder),
        ),
        subjects=whole.subjects,
        samples=len(whole),
        fitted_samples=traces,
        rank1=rate_of(known - result.errors, known) if result and known else None,
        false_match=_false_match(result) if result else None,
        recognition=rate_of(result.recognised, known) if result and known else None,
        candidates=fitted.candidates,
        textbook_threshold=textbook if len(means) > 1 else None,
        known_distances=_spread(result.own) if result else (),
        stranger_distances=_spread(result.strangers) if result else (),
    )


def network_notes(descriptor: Descriptor, has_embedder: bool) -> tuple[str, ...]:
    if (
        descriptor.layout.framing is not Framing.PHOTO
        or has_embedder
        or descriptor.name != "texture"
    ):
        return ()
    return (
        "No face network is installed, so unposed photos are compared by texture alone: strangers "
        "are still refused, but most photos of enrolled people will be too, unless pose and "
        f"setting stay much the same. Run {PULL}, then train again; nobody has to enrol again.",
    )


def _summary(fitted: Fitted) -> str:
    chosen, result = fitted.fit.chosen, fitted.measurement
    if chosen.method != "auto":
        return f"Fitted {chosen} on {len(fitted.part):,} samples, as asked."
    if not fitted.title:
        return (
            f"Compares the {chosen.descriptor} descriptor as it is, because a subspace fitted to "
            "so few people would let strangers match."
        )
    if result is None:
        reason = "there are too few subjects to compare candidates"
    elif len(fitted.candidates) == 1:
        reason = "it is the only candidate" + (
            " without a face network" if fitted.descriptor.name == "texture" else ""
        )
    elif not len(result.own):
        reason = "it is the safest guess when no subject has a second sample to try"
    else:
        reason = (
            f"of {len(fitted.candidates)} candidates none did better in cross-validation: it "
            f"recognised {result.recognised:,} of {len(result.own):,} held-out samples within the "
            "threshold"
        )
    width = fitted.fit.projection.width
    return (
        f"Chose {fitted.title}, in a discriminant subspace of {width} features, because {reason}."
    )


def _notes(fitted: Fitted, whole: Part, has_embedder: bool) -> Iterator[str]:
    result, chosen = fitted.measurement, fitted.fit.chosen
    if result is None:
        kind = "cautious" if chosen.method != "auto" or fitted.title else "fixed"
        yield (
            f"The data is too thin to calibrate on: {whole.subjects} subject"
            f"{'s' * (whole.subjects > 1)}. Until there are more, the threshold is a {kind} one, "
            "and the false match and recognition rates are unmeasured."
        )
        if chosen.method != "auto":
            yield "It may refuse most known faces. The default recipe suits a tiny gallery better."
        elif has_embedder and chosen.descriptor == "texture":
            yield (
                "The face network has no fixed threshold for this gallery, so it is considered "
                f"only from {tiny.FEWEST_FOR_TRIALS} subjects on."
            )
        if fitted.descriptor.network == tiny.SFACE:
            yield "SFace's fixed threshold is a strict choice that has not been measured."
        return
    rate, strangers = chosen.false_match_rate, len(result.strangers)
    if strangers * rate < 1 or fitted.tried.subjects < 15:
        yield (
            f"The data is too thin to measure a false match rate of {100 * rate:g}%: "
            f"{strangers:,} trial searches by {fitted.tried.subjects:,} subjects. The threshold "
            "is extrapolated, and leans towards refusing."
        )
    if not len(result.own):
        yield "The recognition rate is unmeasured: no subject has a second sample to try."
    if len(fitted.tried) < len(whole):
        yield (
            f"The rates were measured on {len(fitted.tried):,} of {len(whole):,} samples, among "
            f"{fitted.tried.subjects:,} subjects. The threshold allows for the whole gallery."
        )
    if len(result.doubts.strays) or len(result.doubts.twins):
        yield (
            "Some samples look mislabelled, or one person has two names, so calibration set them "
            "aside. Run `facespace galleries audit` to list them."
        )


def _false_match(result: Measurement) -> Rate:
    return rate_of(int((result.strangers <= result.threshold).sum()), len(result.strangers))


def _spread(distances: Floats) -> tuple[float, ...]:
    """Even steps through the sorted distances, which keep the shape of their histogram."""
    ordered = np.sort(distances[np.isfinite(distances)])
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), _SHOWN_DISTANCES))
    return tuple(ordered[places.round().astype(int)].tolist())
