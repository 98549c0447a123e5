"""The USF gait set and its protocol, for the tests and the benchmarks."""

from typing import NamedTuple

import numpy as np
from scipy.io import loadmat

from tests.datasets import folder

PROBE_SETS = "ABCDEFG"


class Walks(NamedTuple):
    tensors: np.ndarray  # (n, 32, 22, 10) uint8 silhouettes, one for each half cycle
    labels: np.ndarray  # (n,) subjects

    def sequences(self):
        """Each subject's tensors. A probe set has one sequence of each subject."""
        return {int(label): self.tensors[self.labels == label] for label in np.unique(self.labels)}


def gallery():
    return _load("Gal")


def probes(letter):
    return _load(f"Prb{letter}")


def baseline():
    """What the authors of MPCA computed for the gallery at energy 0.97."""
    return loadmat(folder("gait") / "mpca_baseline.mat")


def mean_rates(candidates):
    """The rank-1 and rank-5 rates, in percent, averaged over the probe sets.

    `candidates(tensors)` lists the subjects nearest to one sequence, the nearest first.
    """
    rates = []
    for letter in PROBE_SETS:
        answers = [
            (who, list(candidates(walk))) for who, walk in probes(letter).sequences().items()
        ]
        rates.append([np.mean([who in found[:k] for who, found in answers]) for k in (1, 5)])
    return 100 * np.mean(rates, axis=0)


def _load(name):
    contents = loadmat(folder("gait") / f"{name}.mat")
    tensors, labels = np.moveaxis(contents["fea3D"], -1, 0), contents["gnd"].ravel()
    known = labels > 0  # Label 0 marks people who are not in the gallery.
    return Walks(np.ascontiguousarray(tensors[known]), labels[known].astype(np.int64))
