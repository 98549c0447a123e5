"""The recipes that `auto` chooses among, each ready to be fitted on any of the samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from facespace_server.imaging import Framing, Layout, Networks, Sample, to_grey
from facespace_server.imaging.samples import Array
from facespace_server.recognition.descriptors import Descriptor, embeddings, fuse, textures
from facespace_server.recognition.discriminant import fit_discriminant
from facespace_server.recognition.projection import Fit, Projection
from facespace_server.recognition.recipe import Recipe
from facespace_subspace import Floats, Ints, Metric, fit_mpca

# The share of the within-subject variance that is added in every direction.
_RIDGES = {"texture": 0.0007, "fused": 0.002, "network": 0.03}
# Jittered copies teach the fit what a slightly different framing does to a texture.
_COPIES, _COPY_BUDGET, _JITTER = 3, 2000, 0.05
# The discriminant sees at most this many numbers of a tensor: those that vary most.
_WIDEST = 1536
_STEP = 32


@dataclass(frozen=True)
class Candidate:
    """`fit` takes positions in the (n, *shape) `table` of descriptors, and their labels."""

    title: str
    descriptor: Descriptor
    table: Array
    fit: Callable[[Ints, Ints], Fit]


def candidates(
    samples: Sequence[Sample],
    layout: Layout,
    recipe: Recipe,
    networks: Networks,
    tick: Callable[[], None],
) -> list[Candidate]:
    """Those that suit the gallery. The first is the one to trust when trials cannot choose."""
    if layout.framing is Framing.TENSOR or recipe.descriptor == "pixels":
        descriptor = Descriptor.choose(recipe.descriptor or "pixels", layout, networks)
        return _of_numbers(descriptor, descriptor(samples, networks), recipe)

    def in_steps(work: Callable[[Sequence[Array]], Floats], faces: list[Array]) -> Floats:
        rows = []
        for start in range(0, len(faces), _STEP):
            tick()
            rows.append(work(faces[start : start + _STEP]))
        return np.concatenate(rows)

    @cache
    def faces(detector: str | None) -> list[Array]:
        aligner, aligned = Descriptor("pixels", layout, detector), []
        for start in range(0, len(samples), _STEP):
            tick()
            aligned += aligner.faces(samples[start : start + _STEP], networks)
        return aligned

    @cache
    def views(name: str, detector: str | None) -> list[Floats]:
        """The samples' descriptors, and then those of each set of copies."""
        if name == "network":
            return [in_steps(lambda some: embeddings(some, networks), faces(detector))]
        if name == "fused":
            [embedded] = views("network", detector)
            return [fuse(embedded, view) for view in views("texture", detector)]
        chance = np.random.default_rng(0)

        def jittered(some: Sequence[Array]) -> Floats:
            return textures([_jitter(face, chance) for face in some], detector)

        originals = in_steps(lambda some: textures(some, detector), faces(detector))
        copies = min(_COPIES, _COPY_BUDGET // len(samples))
        return [originals, *(in_steps(jittered, faces(detector)) for _ in range(copies))]

    return [
        _of_faces(descriptor, views(descriptor.name, descriptor.detector), recipe)
        for descriptor in _descriptors(layout, recipe, networks)
    ]


def _descriptors(layout: Layout, recipe: Recipe, networks: Networks) -> list[Descriptor]:
    names = ["fused", "network", "texture"] if networks.embedder else ["texture"]
    options = [
        Descriptor.choose(name, layout, networks, aligned=aligned)
        for name in ([recipe.descriptor] if recipe.descriptor else names)
        for aligned in (False, True)
    ]
    return list(dict.fromkeys(options))


def _jitter(face: Array, chance: np.random.Generator) -> Array:
    """The face slightly shifted, turned, scaled and sheared."""
    height, width = face.shape[:2]
    centre = np.array([width, height]) / 2
    linear = np.eye(2) + chance.normal(0, _JITTER, (2, 2))
    shift = centre * (1 + chance.normal(0, _JITTER, 2)) - linear @ centre
    transform = np.column_stack([linear, shift])
    return cv2.warpAffine(
        to_grey(face), transform, (width, height), borderMode=cv2.BORDER_REPLICATE
    )


def _of_faces(descriptor: Descriptor, views: list[Floats], recipe: Recipe) -> Candidate:
    chosen = replace(recipe, descriptor=descriptor.name)

    def fit(positions: Ints, labels: Ints) -> Fit:
        rows = np.concatenate([view[positions] for view in views])
        subspace = fit_discriminant(rows, np.tile(labels, len(views)), _RIDGES[descriptor.name])
        projection = Projection(rows.shape[1:], discriminant=subspace, lifted=True)
        return Fit(chosen, projection, Metric("cosine"))

    realigned = descriptor.detector and descriptor.layout.framing is Framing.CROPPED
    return Candidate(
        descriptor.name + (", aligned" if realigned else ""), descriptor, views[0], fit
    )


def _of_numbers(descriptor: Descriptor, table: Array, recipe: Recipe) -> list[Candidate]:
    """For table rows, embeddings and silhouettes, of which nothing is known beforehand."""
    chosen = replace(recipe, descriptor="pixels")

    def candidate(title: str, *, standardised: bool, lifted: bool) -> Candidate:
        def fit(positions: Ints, labels: Ints) -> Fit:
            front = _reduction(table[positions])
            rows = front(table[positions])
            spread = rows.std(axis=0, dtype=np.float64)
            # Features fill up with the leading coordinates, so those that vary most come first.
            kept = np.argsort(-spread, kind="stable")[:_WIDEST]
            units = np.where(standardised & (spread > 1e-12), spread, 1)[kept].astype(np.float32)
            # The scatter of few samples is mostly chance, and that of few subjects is their own.
            subjects = len(np.unique(labels))
            ridge = 0.3 / len(kept) + (1 + 20 / subjects) / max(len(rows) - subjects, 1)
            subspace = fit_discriminant(rows[:, kept] / units, labels, ridge)
            [basis] = subspace.bases
            assert basis is not None
            subspace = replace(
                subspace, mean=subspace.mean * units, bases=(basis / units[:, None],)
            )
            projection = replace(front, kept=kept, discriminant=subspace, lifted=lifted)
            return Fit(chosen, projection, Metric("cosine" if lifted else "euclidean"))

        return Candidate(title, descriptor, table, fit)

    return [
        candidate("values, by distance", standardised=False, lifted=False),
        candidate("values, by angle", standardised=False, lifted=True),
        candidate("standardised values, by distance", standardised=True, lifted=False),
    ]


def _reduction(tensors: Array) -> Projection:
    """MPCA for a large tensor. A long vector gets none: its basis would span only the samples."""
    shape = tensors.shape[1:]
    if tensors[0].size <= _WIDEST or max(shape) > _WIDEST:
        return Projection(shape)
    return Projection(shape, subspace=fit_mpca(tensors, energy=0.97, clip=True, iterations=0))
