"""Galleries held in memory, trained and searched with no server."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from facespace import Outcome
from facespace_server.imaging import FaceSample, Framing, Layout, Networks
from facespace_server.imaging.drawn import draw_face
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import train
from tests.people import vector

NO_NETWORKS = Networks(None)
FACES = Layout(Framing.CROPPED, (112, 92))


@cache
def face(person, view):
    return FaceSample(draw_face(person, view))


def point(person, view, width=32):
    return FaceSample(vector(person, view, width))


@dataclass(frozen=True)
class Gallery:
    """A sample's id is its place in `samples`."""

    layout: Layout
    samples: tuple
    subjects: tuple
    networks: Networks = NO_NETWORKS

    @classmethod
    def of(cls, make, people, views):
        pairs = [(person, view) for person in people for view in range(views)]
        samples = tuple(make(*pair) for pair in pairs)
        layout = FACES if make is face else Layout(Framing.TENSOR, samples[0].pixels.shape)
        return cls(layout, samples, tuple(person for person, _ in pairs))

    def plus(self, subject, *samples):
        subjects = self.subjects + (subject,) * len(samples)
        return replace(self, samples=self.samples + samples, subjects=subjects)

    @property
    def corpus(self):
        ids = np.arange(len(self.samples))
        return Corpus(
            self.layout, ids, np.array(self.subjects), lambda ids: [self.samples[i] for i in ids]
        )

    def train(self, lenient=False, **options):
        return train(self.corpus, CheckedRecipe(**options), self.networks, lenient=lenient)

    def served_by(self, model):
        return Recogniser.of(model, self.corpus, self.networks)

    def serve(self, **options):
        return self.served_by(self.train(**options))


def names(recogniser, probes, rate=None):
    """The subject that each probe is matched to, or None."""
    decisions = recogniser.identify(probes, 1, rate)
    return [d.hits[0].subject_id if d.outcome is Outcome.MATCH else None for d in decisions]


def accepted(recogniser, probes, rate=None):
    return np.mean([name is not None for name in names(recogniser, probes, rate)])
