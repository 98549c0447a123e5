"""Searching as the server does: with a trained model, which decides as well as ranks."""

import numpy as np

from facespace_server.evaluation.answers import DEEPEST_RANK, Search, Verdict
from facespace_server.evaluation.faces import Face, samples_of
from facespace_server.imaging import Networks
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.index import Index, Rows
from facespace_server.recognition.model import Model
from facespace_server.recognition.recogniser import Recogniser, searchable


def served_search(model: Model, corpus: Corpus, networks: Networks, sequences: bool) -> Search:
    features = model.features(corpus.load(corpus.sample_ids), networks)
    rows = searchable(model, Rows(corpus.sample_ids, corpus.subject_ids, features))
    index = Index.build(model.metric, model.width, [rows])
    recogniser = Recogniser(model, index, len(np.unique(corpus.subject_ids)), networks)

    def search(probes: list[list[Face]]) -> list[Verdict]:
        if sequences:
            found = [recogniser.identify_sequence(samples_of(p), DEEPEST_RANK) for p in probes]
        else:
            found = recogniser.identify(samples_of([face for [face] in probes]), DEEPEST_RANK)
        return [(each.outcome, each.hits, each.threshold) for each in found]

    return search
