"""Compare PCA, 2DPCA, BDPCA and MPCA with the subspace library alone.

    python examples/compare_methods.py FACES

FACES has a folder of cropped faces for each person. Every other one is fitted on, and the rest are
searched for. `facespace evaluate` does this with more splits, intervals and strangers.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from facespace_subspace import Metric, fit_2dpca, fit_bdpca, fit_mpca, fit_pca, reconstruction_error


def main(folder: Path) -> None:
    paths = sorted(folder.glob("[!.]*/[!.]*"))
    faces = np.array([Image.open(path).convert("L").resize((92, 112)) for path in paths])
    names = np.array([path.parent.name for path in paths])
    gallery, probes = faces[::2], faces[1::2]

    methods = {
        "PCA": (fit_pca(gallery, energy=0.95), Metric("euclidean")),
        "2DPCA": (fit_2dpca(gallery, 7), Metric("amd", p=1, columns=7)),
        "BDPCA": (fit_bdpca(gallery, (18, 4)), Metric("amd", p=0.25, columns=4)),
        "MPCA": (fit_mpca(gallery, (10, 10)), Metric("euclidean")),
    }
    print("method  features   right  training error  test error")
    for method, (subspace, metric) in methods.items():
        known, asked = (subspace.project(x).reshape(len(x), -1) for x in (gallery, probes))
        nearest = metric.distances(asked, known).argmin(axis=1)
        right = np.mean(names[::2][nearest] == names[1::2])
        seen, unseen = (reconstruction_error(subspace, x) for x in (gallery, probes))
        print(f"{method:6}  {known.shape[1]:8}  {right:6.1%}  {seen:14.3f}  {unseen:10.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
