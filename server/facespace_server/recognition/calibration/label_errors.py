"""Labels that the distances contradict. A training sets them aside, and the audit lists them."""

from typing import NamedTuple

import numpy as np

from facespace_subspace import Floats, Ints, class_means

# A mislabelled sample is this many times farther from its own subject than from another.
_FARTHER = 1.75


class LabelErrors(NamedTuple):
    mislabels: Ints  # (k, 2): a sample's position, and the other subject that it belongs with
    duplicates: Ints  # (k, 2): two subjects that are one person, the lower first


def find_label_errors(
    nearest: Floats, labels: Ints, threshold: float, origin: float
) -> LabelErrors:
    """`nearest` is (n, subjects): each sample's distance to a subject's nearest other sample.

    It is infinite for a subject that has no other sample. `labels` count subjects from 0, and
    `origin` is the least distance of the metric.
    """
    rows = np.arange(len(labels))
    own = nearest[rows, labels]
    others = nearest.copy()
    others[rows, labels] = np.inf
    matched = others <= threshold
    shares = class_means(matched, labels)
    same = (shares > 0.5) & (shares.T > 0.5)
    rival = others.argmin(axis=1)
    far_from_own = (own > threshold) & (own - origin > _FARTHER * (others[rows, rival] - origin))
    wrong = matched[rows, rival] & np.isfinite(own) & far_from_own & ~same[labels, rival]
    return LabelErrors(np.column_stack([rows[wrong], rival[wrong]]), np.argwhere(np.triu(same)))
