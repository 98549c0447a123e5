"""The grouping protocol, for the tests and the published figures."""

import random
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.networks.embedder import unit
from facespace_server.recognition.grouping import linkage
from facespace_server.recognition.grouping.embeddings import EmbeddedFaces, EmbeddingCodec
from tests import datasets, grid

# Each synthetic person is this much like a real one, so that they crowd where real people do.
_KINSHIP = 0.6


class BCubed(NamedTuple):
    precision: float
    f: float

    def __str__(self):
        return f"{self.precision:.3f} / {self.f:.3f}"


class Faces(NamedTuple):
    people: np.ndarray
    vectors: np.ndarray
    scores: np.ndarray

    def take(self, wanted):
        return Faces(*(column[wanted] for column in self))

    def of(self, is_wanted):
        return self.take(np.array([is_wanted(who) for who in self.people]))


def bcubed(people, groups):
    """A face whose group is None is a group of its own."""
    groups = [("alone", place) if each is None else each for place, each in enumerate(groups)]
    both, by_person, by_group = map(Counter, (zip(people, groups, strict=True), people, groups))
    precision = sum(n * n / by_group[group] for (_, group), n in both.items()) / len(groups)
    recall = sum(n * n / by_person[who] for (who, _), n in both.items()) / len(groups)
    return BCubed(precision, 2 * precision * recall / (precision + recall))


def pictures():
    """All of lfw and the first 1,261 people of lfw_wide, as (person, file), shuffled."""
    wide = datasets.people("lfw_wide")
    first = sorted(wide, key=lambda name: (len(wide[name]) < 2, name))[:1261]
    return shuffled(datasets.people("lfw") | {name: wide[name] for name in first})


def shuffled(files_by_person):
    found = [(who, file) for who, files in files_by_person.items() for file in files]
    return random.Random(0).sample(found, len(found))


def codec(name="lfw", with_networks=True):
    return EmbeddingCodec.choose(grid.LAYOUTS.get(name, PHOTO), grid.networks(with_networks))


@cache
def faces(name="lfw", with_networks=True):
    """The main face of each picture of the protocol, or of all those of another set."""
    found = pictures() if name == "lfw" else shuffled(grid.files(name))
    return embedded(found, name, with_networks)


def embedded(found, name="lfw", with_networks=True):
    people, samples = zip(*grid.samples_of(name, with_networks, found), strict=True)
    chosen = codec(name, with_networks)
    return Faces(np.array(people), *chosen.decode(chosen.encode(samples)))


def grouped(found, chosen=None, listings=1):
    """The faces arrive in so many equal parts, and are grouped after each."""
    chosen, lasts = chosen or codec(), np.empty(0, np.int64)
    for count in np.linspace(0, len(found.people), listings + 1, dtype=int)[1:]:
        so_far = EmbeddedFaces(found.vectors[:count], found.scores[:count])
        known = np.pad(lasts + 1, (0, count - len(lasts)))
        appearances = [linkage.Appearance(scene) for scene in range(count)]
        lasts = linkage.group(so_far, appearances, chosen.strangers(so_far.vectors), known=known)
    return bcubed(found.people.tolist(), [None if last < 0 else last for last in lasts.tolist()])


def tenths(found):
    """Ten sets that share the people out."""
    people = sorted(set(found.people))
    random.Random(0).shuffle(people)
    return [found.of(set(people[start::10]).__contains__) for start in range(10)]


def synthetic(real, count):
    """So many faces of new people, who have as many faces each as the `real` ones.

    A person is a blend of a real one and a draw from the real ones' normal distribution. A face
    differs from its person as some real face does from its own, and has that face's quality.
    """
    chance = np.random.default_rng(0)
    _, owners, sizes = np.unique(real.people, return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), real.vectors.shape[1]))
    np.add.at(means, owners, real.vectors / sizes[owners, None])
    several = np.flatnonzero(sizes[owners] > 1)
    shares = 1 - 1 / sizes[owners[several], None]  # Of its variance, what a face's own mean leaves.
    deviations = (real.vectors[several] - means[owners[several]]) / np.sqrt(shares)

    people = np.repeat(np.arange(count), chance.choice(sizes, count))[:count]
    middle, new = means.mean(axis=0), people[-1] + 1
    drawn = chance.multivariate_normal(0 * middle, np.cov(means.T), new, method="eigh")
    kin = means[chance.integers(len(means), size=new)] - middle
    centres = unit(middle + _KINSHIP * kin + np.sqrt(1 - _KINSHIP**2) * drawn)
    centres *= np.sqrt(1 - np.square(deviations).sum(axis=1).mean())
    picks = chance.integers(len(several), size=count)
    vectors = unit(centres[people] + deviations[picks]).astype(np.float32)
    return Faces(people, vectors, real.scores[several[picks]]).take(chance.permutation(count))


def distances(found):
    """The median between one person's faces, and the 1 in 10,000 between different people's."""
    some = found.of(set(found.people[:2000]).__contains__)
    apart, same = 1 - some.vectors @ some.vectors.T, some.people[:, None] == some.people
    own = apart[same & ~np.eye(len(same), dtype=bool)]
    return float(np.median(own)), float(np.quantile(apart[~same], 1e-4))
