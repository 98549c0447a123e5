"""An immutable index of features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from facespace_server.recognition.index.rows import Hit, Rows
from facespace_subspace import Floats, Ints, Metric, sequence_distances


@dataclass(frozen=True)
class Index:
    metric: Metric
    width: int
    rows: Rows

    @classmethod
    def build(cls, metric: Metric, width: int, batches: Iterable[Rows]) -> "Index":
        return cls(metric, width, Rows.join([Rows.empty(width), *batches]))

    def updated(self, remove: Ints, add: Rows) -> "Index":
        kept = self.rows.take(~np.isin(self.rows.sample_ids, remove))
        rows = Rows.join([kept, add]) if len(add.sample_ids) else kept
        return Index(self.metric, self.width, rows.take(np.argsort(rows.sample_ids)))

    def __len__(self) -> int:
        return len(self.rows.sample_ids)

    def search(self, probes: Floats, top_k: int) -> list[list[Hit]]:
        ids, subjects, features = self.rows
        answers = []
        for distances in self.metric.distances(probes, features):
            order = np.argsort(distances, kind="stable")
            best = order[np.sort(np.unique(subjects[order], return_index=True)[1])[:top_k]]
            answers.append([Hit(int(subjects[i]), int(ids[i]), float(distances[i])) for i in best])
        return answers

    def search_sequence(self, frames: Floats, top_k: int) -> list[Hit]:
        ids, labels, features = self.rows
        if not len(self):
            return []
        distances = self.metric.distances(frames, features)
        subjects, scores = sequence_distances(distances, labels)
        nearest = distances.min(axis=0)
        hits = []
        for i in np.argsort(scores, kind="stable")[:top_k]:
            own = labels == subjects[i]
            hits.append(
                Hit(int(subjects[i]), int(ids[own][nearest[own].argmin()]), float(scores[i]))
            )
        return hits

    def rows_of(self, subject_id: int) -> Rows:
        return self.rows.take(self.rows.subject_ids == subject_id)

    def sample(self, limit: int) -> Rows:
        return self.rows.take(slice(limit))
