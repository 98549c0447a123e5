"""Fitting a subspace, beside scikit-learn's PCA and PyKale's MPCA."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from kale.embed.factorization import MPCA
from PIL import Image
from sklearn.decomposition import PCA

from benchmarks.measure import Row, race
from facespace_subspace import Floats, fit_mpca, fit_pca
from tests import datasets, gait

COMPONENTS = 100
REST = 0.25


def faces(count: int) -> Floats:
    """`count` different real faces as float32 rows of 112 x 92 pixels, starting with ORL's."""
    sets = ("orl", "georgia_tech", "yaleb")
    files = [file for name in sets for own in datasets.people(name).values() for file in own]
    images = [Image.open(file).convert("L").resize((92, 112)) for file in files[:count]]
    return np.array(images, np.float32).reshape(count, -1)


def run() -> Iterator[Row]:
    for count, target in ((200, 5), (2_000, 2)):
        table = faces(count)
        ours, peer = race(
            partial(fit_pca, table, COMPONENTS), partial(PCA(COMPONENTS).fit, table), rest=REST
        )
        yield Row(
            f"Fit PCA, rank {COMPONENTS}, {count:,} faces", ours, "scikit-learn", peer, target
        )

    tensors = gait.gallery().tensors
    ours, peer = race(
        partial(fit_mpca, tensors, energy=0.97),
        lambda: MPCA(var_ratio=0.97).fit(tensors),
        rest=REST,
    )
    yield Row(f"Fit MPCA, energy 0.97, {len(tensors)} gait tensors", ours, "PyKale", peer, 20)
