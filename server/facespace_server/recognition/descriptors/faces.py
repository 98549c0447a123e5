"""The descriptors that are made for faces, each with the projection that `auto` fits to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from facespace_server.imaging import FaceSample, Networks, degradation, to_grey
from facespace_server.imaging.alignment import embed, output_name, with_hashes
from facespace_server.imaging.networks.embedder import unit
from facespace_server.imaging.samples import Array
from facespace_server.recognition.descriptors import gabor
from facespace_server.recognition.descriptors.base import Descriptor, Fitter
from facespace_server.recognition.progress import Heartbeat, in_batches
from facespace_server.recognition.projection import RANK, Projection, fit_discriminant
from facespace_subspace import Floats, Ints, Subspace

SubspaceFitter = Callable[[Ints, Ints], Subspace]
Degrade = Callable[[Array, degradation.Random], Array]

# `make constants` shows what the tuned numbers here do at other values.
# The ridge of the texture's LDA, in units of the mean within-subject variance. Tuned.
TEXTURE_RIDGE = 0.7
# The texture's length relative to the embedding's. Tuned: more helps small faces, and harms others.
TEXTURE_WEIGHT = 0.2
# Beside an embedding, only so many of its coarsest coordinates count. The rest add only time.
_FUSED_TEXTURE = 512
# An enrolled face is unusual when it lies farther out than this share of the fitted ones. Tuned.
USUAL_SHARE = 0.9
# A distinctive face may raise that limit by up to this factor. Dark glasses still exceed it.
_DISTINCTIVE = 1.2
# The share of a distant face's drift that is taken out of every embedding. Tuned.
DRIFT_REMOVED = 0.7
# With fewer subjects than this, a cohort's density is mostly chance. Tuned.
COHORT_SUBJECTS = 300
# The mean embedding is shrunk towards zero, by half at this many subjects: few estimate it badly.
_MEAN_SAMPLES = 100
# The drift of distant faces is measured on this many, and not at all on under half as many.
_DRIFT_SAMPLES = 128
# Data augmentation: at most this many degraded copies, which show how one person's face may vary.
_COPY_BUDGET = 2_000
_INNER = np.s_[14:-8, 12:-12]


class Texture(Descriptor):
    name = "texture"

    def __call__(
        self, samples: Sequence[FaceSample], networks: Networks, *, quick: bool = False
    ) -> Array:
        def describe(some: Sequence[FaceSample]) -> Floats:
            return gabor.describe(self.inner(self.faces(some, networks)))

        name = with_hashes("texture", networks, self.detector)
        return np.stack(FaceSample.describe_each(samples, name, describe))

    def inner(self, faces: Sequence[Array]) -> list[Array]:
        """The faces in grey, without the background that an aligned face has around it."""
        return [to_grey(face)[_INNER] if self.detector else to_grey(face) for face in faces]

    def views(
        self,
        samples: Sequence[FaceSample],
        networks: Networks,
        heartbeat: Heartbeat,
        copies: Sequence[Degrade],
    ) -> list[Floats]:
        """The samples' textures, then those of as many degraded `copies` as the budget allows."""
        random = np.random.default_rng(0)

        def copied(degrade: Degrade, some: Sequence[FaceSample]) -> Floats:
            faces = [degrade(to_grey(face), random) for face in self.faces(some, networks)]
            return gabor.describe(self.inner(faces))

        works = [partial(self, networks=networks)]
        works += [partial(copied, each) for each in copies[: _COPY_BUDGET // len(samples)]]
        return [in_batches(work, samples, heartbeat) for work in works]

    def fitter(
        self, samples: Sequence[FaceSample], subjects: int, networks: Networks, heartbeat: Heartbeat
    ) -> Fitter:
        jittered = degradation.jittered
        views = self.views(samples, networks, heartbeat, [jittered, jittered, _sometimes_grainy])

        def fit(positions: Ints, labels: Ints) -> Projection:
            subspace = fit_discriminant(*stacked(views, positions, labels), TEXTURE_RIDGE)
            squares = 1 + np.square(subspace.project(views[0][positions])).sum(axis=1)
            projection = Projection((gabor.WIDTH,), discriminant=subspace, lifted=True)
            return replace(projection, usual_square=_usual_square(squares, labels))

        return fit


class Embedding(Descriptor):
    name = "network"

    def __call__(
        self, samples: Sequence[FaceSample], networks: Networks, *, quick: bool = False
    ) -> Array:
        networks.require(self.detector, self.network)
        embedder = self.embedder(networks)
        view = partial(embed, samples, self.layout, networks, self.detector, embedder)
        return unit(view() + view(second=True)) if self.two_views and not quick else view()

    def fitter(
        self, samples: Sequence[FaceSample], subjects: int, networks: Networks, heartbeat: Heartbeat
    ) -> Fitter:
        fit_subspace = self.subspace_fitter(samples, networks, heartbeat)
        return with_cohort(fit_subspace, self(samples, networks), subjects)

    def subspace_fitter(
        self, samples: Sequence[FaceSample], networks: Networks, heartbeat: Heartbeat
    ) -> SubspaceFitter:
        """The network is already trained, so this only centres and removes the drift."""
        rows = in_batches(partial(self, networks=networks), samples, heartbeat)
        basis = np.eye(rows.shape[1], dtype=np.float32)
        if len(samples) >= _DRIFT_SAMPLES // 2:
            drift = self._drift(samples, networks, heartbeat)
            basis -= DRIFT_REMOVED * np.outer(drift, drift)

        def fit(positions: Ints, labels: Ints) -> Subspace:
            subjects = len(np.unique(labels))
            mean = rows[positions].mean(axis=0, dtype=np.float32)
            mean *= subjects / (subjects + _MEAN_SAMPLES)
            return _plain_subspace(mean, basis)

        return fit

    def _drift(
        self, samples: Sequence[FaceSample], networks: Networks, heartbeat: Heartbeat
    ) -> Floats:
        """The direction in which embeddings move as faces get smaller, whoever they show."""
        embedder = self.embedder(networks)

        def move(sample: FaceSample) -> Floats:
            [face] = self.faces([sample], networks)
            [clear] = self([sample], networks, quick=True)
            random = np.random.default_rng(int(face.sum()))
            [distant] = embedder.embed([degradation.distant(face, random)])
            return np.asarray(distant - (distant @ clear) * clear)

        spread = samples[:: max(len(samples) // _DRIFT_SAMPLES, 1)][:_DRIFT_SAMPLES]
        moves = []
        for sample in spread:
            heartbeat()
            name = output_name("drift", sample, networks, self.detector, embedder)
            moves.append(sample.output(name, move))
        return unit(np.mean(moves, axis=0))


class Fused(Descriptor):
    """The embedding and the texture, side by side."""

    name = "fused"
    # For a classic method, weights the embedding about twice as much. `auto` cancels this scale.
    EMBEDDING_SCALE = np.float32(0.4)

    def parts(self) -> tuple[Embedding, Texture]:
        network = Embedding(self.layout, self.detector, self.network, two_views=self.two_views)
        return network, Texture(self.layout, self.detector)

    def __call__(
        self, samples: Sequence[FaceSample], networks: Networks, *, quick: bool = False
    ) -> Array:
        embeddings, textures = (part(samples, networks, quick=quick) for part in self.parts())
        return np.concatenate([embeddings * self.EMBEDDING_SCALE, textures], axis=1)

    def fitter(
        self, samples: Sequence[FaceSample], subjects: int, networks: Networks, heartbeat: Heartbeat
    ) -> Fitter:
        """Each part is fitted alone. In a joint LDA, a few samples would decide their weights."""
        network, texture = self.parts()
        fit_network = network.subspace_fitter(samples, networks, heartbeat)
        views = texture.views(samples, networks, heartbeat, [_jittered_and_distant] * 3)

        coarse = [view[:, :_FUSED_TEXTURE] for view in views]

        def fit(positions: Ints, labels: Ints) -> Subspace:
            first = fit_network(positions, labels)
            rank = max(RANK + 1 - first.rank[0], RANK // 4)
            rows, labels = stacked(coarse, positions, labels)
            second = fit_discriminant(rows, labels, TEXTURE_RIDGE, rank, TEXTURE_WEIGHT)
            mean = np.concatenate([first.mean * self.EMBEDDING_SCALE, second.mean])
            embedding_basis, texture_basis = np.asarray(first.bases[0]), np.asarray(second.bases[0])
            basis = block_diag(embedding_basis / self.EMBEDDING_SCALE, texture_basis)
            unused = 0, gabor.WIDTH - _FUSED_TEXTURE
            return _plain_subspace(np.pad(mean, unused), np.pad(basis, (unused, (0, 0))))

        return with_cohort(fit, self(samples, networks), subjects)


def with_cohort(fit_subspace: SubspaceFitter, table: Floats, subjects: int) -> Fitter:
    """Adds one sample of each subject as a cohort, where there are enough to show a density."""

    def fit(positions: Ints, labels: Ints) -> Projection:
        projection = Projection(table.shape[1:], discriminant=fit_subspace(positions, labels))
        if subjects < COHORT_SUBJECTS:
            return projection
        firsts = positions[np.unique(labels, return_index=True)[1]]
        return replace(projection, cohort=unit(projection(table[firsts])), lifted=True)

    return fit


def stacked(views: Sequence[Floats], positions: Ints, labels: Ints) -> tuple[Floats, Ints]:
    """The rows at these positions of every view, with their labels."""
    return np.concatenate([view[positions] for view in views]), np.tile(labels, len(views))


def _usual_square(squares: Floats, labels: Ints) -> float:
    """The squared length beyond which an enrolled face is unusual."""
    usual = float(np.quantile(squares, USUAL_SHARE, method="lower"))
    # Someone whose several samples all lie a little farther out is distinctive, not badly pictured.
    _, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    innermost = np.minimum.reduceat(squares, starts)[sizes > 1]
    return float(np.clip(innermost.max(initial=usual), usual, _DISTINCTIVE * usual))


def _plain_subspace(mean: Floats, basis: Array) -> Subspace:
    return Subspace(mean, (basis.astype(np.float32),), (np.ones(basis.shape[1], np.float32),))


def _jittered_and_distant(face: Array, random: degradation.Random) -> Array:
    return degradation.distant(degradation.jittered(face, random), random)


def _sometimes_grainy(face: Array, random: degradation.Random) -> Array:
    face = degradation.jittered(face, random)
    return degradation.underexposed(face, random, 0.15) if random.random() < 0.25 else face
