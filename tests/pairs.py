"""Pairs of photos through `compare`, with no server. Each picture is described only once."""

import random
from itertools import combinations

from facespace_server.imaging import Capture
from facespace_server.recognition.pairs import compare_faces
from tests import datasets, grid


def pictures(name, people=None):
    """The (person, file) of those with several photos. Of LFW, none that tuned a constant."""
    chosen = [
        (who, files)
        for who, files in datasets.people(name).items()
        if len(files) > 1 and not (name == "lfw_wide" and grid.is_for_tuning(who))
    ]
    return [(who, file) for who, files in chosen[:people] for file in files[:4]]


def faces(pictures, with_networks=True):
    """The (person, sample) of each picture. The sample is None if no face is found."""
    return [(who, grid.sample_of("lfw", with_networks, file)) for who, file in pictures]


def spoiled(pictures, spoil):
    """The (person, sample) of each person's first picture, if it still shows a face."""
    return grid.spoiled("lfw", True, spoil, list(dict(reversed(pictures)).items()))


def compared(faces, *, same, most=None, with_networks=True):
    """The comparisons of all true pairs, or of all false ones, or of `most` drawn at random."""
    pairs = [(a, b) for (who, a), (other, b) in combinations(faces, 2) if (who == other) == same]
    if most and len(pairs) > most:
        pairs = random.Random(0).sample(pairs, most)
    networks = grid.networks(with_networks)
    return [
        compare_faces([sample and Capture(sample, sample.box) for sample in pair], networks)
        for pair in pairs
    ]


def passed(comparisons):
    return grid.percent([each.matched for each in comparisons])
