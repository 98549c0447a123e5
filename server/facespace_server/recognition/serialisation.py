"""A model as a JSON document and named arrays, which is how it is stored."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from facespace import Rate, Report, Trial
from facespace_server.imaging import Framing, Layout
from facespace_server.imaging.samples import Array
from facespace_server.recognition.calibration import Calibration
from facespace_server.recognition.calibration.tail import Tail
from facespace_server.recognition.descriptors import DESCRIPTORS
from facespace_server.recognition.model import TrainedModel
from facespace_server.recognition.projection import FeatureSpace, Projection
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_subspace import Metric, Subspace

# The first release's thresholds were up to 1.3 times too far in large galleries, and more in some
# small ones.
_OUTDATED_SCALE = 0.65
_OUTDATED = (
    "This model's threshold is from the first release, and could name too many strangers. Once the "
    "model serves, the server calibrates it again by itself, and is strict until then."
)


def pack(model: TrainedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    projection, metric = model.space.projection, model.metric
    subspaces = {"basis": model.basis}
    if projection.subspace is not None and projection.subspace is not model.basis:
        subspaces["subspace"] = projection.subspace
    if projection.discriminant is not None:
        subspaces["discriminant"] = projection.discriminant
    document = {
        "recipe": asdict(model.recipe),
        "chosen": asdict(model.chosen),
        "report": asdict(model.report),
        "calibration": asdict(model.calibration),
        "framing": model.layout.framing.value,
        "shape": list(model.layout.shape),
        "detector": model.detector,
        "network": model.network,
        "provisional": model.provisional,
        "awaited_networks": list(model.awaited_networks),
        "feature_shape": list(model.feature_shape),
        "threshold": model.threshold(model.report.subjects),
        "metric": {"name": metric.name, "p": metric.p, "columns": metric.columns},
        "descriptor_shape": list(projection.shape),
        "lifted": projection.lifted,
        "usual_square": projection.usual_square,
        "two_views": model.descriptor.two_views,
        "projects_on_basis": projection.subspace is model.basis,
        "modes": {name: len(subspace.bases) for name, subspace in subspaces.items()},
    }
    arrays: dict[str, Array | None] = {
        "fitted_ids": model.fitted_ids,
        "scale": projection.scale,
        "kept": projection.kept,
        "cohort": projection.cohort,
        "weights": metric.weights,
    }
    for name, subspace in subspaces.items():
        arrays[f"{name}.mean"] = subspace.mean
        for mode, pair in enumerate(zip(subspace.bases, subspace.spectra, strict=True)):
            arrays[f"{name}.basis{mode}"], arrays[f"{name}.spectrum{mode}"] = pair
    return document, {name: array for name, array in arrays.items() if array is not None}


def unpack(document: Mapping[str, Any], arrays: Mapping[str, Array]) -> TrainedModel:
    subspaces = {
        name: Subspace(
            arrays[f"{name}.mean"],
            tuple(arrays.get(f"{name}.basis{mode}") for mode in range(modes)),
            tuple(arrays.get(f"{name}.spectrum{mode}") for mode in range(modes)),
        )
        for name, modes in document["modes"].items()
    }
    projection = Projection(
        tuple(document["descriptor_shape"]),
        arrays.get("scale"),
        subspaces.get("basis" if document["projects_on_basis"] else "subspace"),
        arrays.get("kept"),
        subspaces.get("discriminant"),
        arrays.get("cohort"),
        document["lifted"],
        document.get("usual_square"),
    )
    chosen = CheckedRecipe(**document["chosen"])
    metric = Metric(**document["metric"], weights=arrays.get("weights"))
    return TrainedModel(
        recipe=CheckedRecipe(**document["recipe"]),
        descriptor=DESCRIPTORS[document["chosen"]["descriptor"]].load()(
            Layout(Framing(document["framing"]), tuple(document["shape"])),
            document["detector"],
            document["network"],
            chosen.colour,
            document.get("two_views", False),
        ),
        space=FeatureSpace(chosen, projection, metric),
        calibration=_calibration(document["calibration"]),
        basis=subspaces["basis"],
        fitted_ids=arrays["fitted_ids"],
        report=_report(document["report"]),
        provisional=document["provisional"],
        awaited_networks=tuple(document.get("awaited_networks", ())),
    )


def as_served(document: Mapping[str, Any]) -> Mapping[str, Any]:
    """The document as callers see it: without the first release's rates, which were wrong."""
    calibration = _calibration(document["calibration"])
    if not calibration.outdated:
        return document
    report = {**document["report"], "false_match": None, "recognition": None, "notes": [_OUTDATED]}
    rate, subjects = document["recipe"]["false_match_rate"], document["report"]["subjects"]
    threshold = calibration.threshold(rate, subjects)
    return {**document, "report": report, "threshold": threshold}


def _calibration(document: Mapping[str, Any]) -> Calibration:
    if "tail" in document:
        return Calibration(**{**document, "tail": Tail.from_dict(document["tail"])})
    tail = Tail.from_dict(document["single"])
    stricter = tuple(gap + math.log(_OUTDATED_SCALE) for gap in tail.log_gaps)
    shares = tuple(share + math.log(document["margin"]) for share in tail.log_shares)
    return Calibration(
        Tail(tail.origin, shares, stricter),
        document["far"],
        fitted=document["fitted"],
        newcomer_weight=document["newcomer_weight"],
        outdated=True,
    )


def _report(document: Mapping[str, Any]) -> Report:
    values = dict(document)
    for name in ("rank1", "false_match", "recognition"):
        values[name] = values[name] and Rate(**values[name])
    for name in ("notes", "known_distances", "stranger_distances"):
        values[name] = tuple(values[name])
    values["candidates"] = tuple(Trial(**trial) for trial in values["candidates"])
    return Report(**values)
