"""`python -m benchmarks.constants [PART ...]`: where the recogniser's constants come from.

It sees only the half of LFW's people that is kept for tuning.
"""

import sys
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from benchmarks import grouping
from benchmarks.measure import print_table
from facespace_server.evaluation.dataset import DatasetItem
from facespace_server.evaluation.reference import reference_of
from facespace_server.imaging import quality
from facespace_server.imaging.framing import PHOTO
from facespace_server.recognition import projection
from facespace_server.recognition.calibration import constants
from facespace_server.recognition.descriptors import faces, gabor
from facespace_server.recognition.training import unfitted
from facespace_subspace import Metric
from tests import grid

# A set, with or without networks, its people, their photos each, and the number of galleries.
SMALL = [("lfw", False, 12, 1, 12), ("orl", False, 12, 3, 12), ("yaleb", False, 10, 8, 8)]
MIDDLING = [("lfw", True, 30, 1, 8), ("lfw", False, 150, 1, 4)]
TINY_TEXTURE = [("yaleb", False, 4, 3, 20), ("georgia_tech", False, 4, 3, 20)]
TINY_NETWORK = [("lfw", True, 1, 1, 20), ("orl", True, 1, 3, 20), ("orl", True, 4, 3, 20)]
LARGE = [("lfw", True, 150, 1, 4), ("lfw", True, 800, 1, 2)]

TUNED = {
    "SHAPE": (constants, (0.6, 1), SMALL + MIDDLING),
    "PRIOR_SCALE": (constants, (0.5, 1), SMALL),
    "PRIOR_PAIRS": (constants, (5, 80), SMALL),
    "MARGIN": (constants, (0, 6), SMALL + MIDDLING),
    "HOUSEHOLD_SCALE": (constants, (0.75, 1), TINY_NETWORK + TINY_TEXTURE),
    "LONE_SCALE": (constants, (0.8, 1), TINY_NETWORK[:2]),
    "TEXTURE_SLACK": (constants, (0.4, 1), TINY_TEXTURE),
    "FEWEST_TO_BEAT_TEXTURE": (constants, (4, 16), [("yaleb", False, 4, 1, 20), SMALL[0]]),
    "FEWEST_TO_BEAT_NETWORK": (constants, (8,), [("georgia_tech", True, 8, 1, 16)]),
    "TEXTURE_RIDGE": (faces, (0.2, 2), SMALL),
    "USUAL_SHARE": (faces, (0.8, 1), SMALL),
    "TEXTURE_WEIGHT": (faces, (0.05, 0.4), LARGE),
    "DRIFT_REMOVED": (faces, (0, 1), LARGE),
    "COHORT_SUBJECTS": (faces, (100, 10_000), LARGE),
    "NEIGHBOURS": (projection, (5, 40), LARGE[1:]),
    "SPREAD": (projection, (0.75, 3), LARGE[1:]),
}


def tuning_people(name: str) -> dict[str, list[object]]:
    return {who: files for who, files in grid.files(name).items() if grid.is_for_tuning(who)}


def references() -> Iterator[tuple[object, ...]]:
    yield "Reference", "Median", "1 in 100", "1 in 10,000", "Unreadable", "Median asymmetry"
    items = [
        DatasetItem(who, "", files[0].read_bytes) for who, files in tuning_people("lfw").items()
    ]
    measured = reference_of(items, grid.networks(True))
    common, rare = measured.one_in_100, measured.one_in_10000
    yield "The embedder", measured.median, common, rare, measured.unreadable, ""
    yield "SFace, at its slope", "", 0.637, f"{0.637 * rare / common:.3f}", "", ""
    for name in "yaleb", "georgia_tech", "orl":
        pictures = [(who, file) for who, files in tuning_people(name).items() for file in files]
        people, samples = zip(*grid.samples_of(name, False, pictures), strict=True)
        texture = faces.Texture.choose(grid.LAYOUTS[name], grid.networks(False))
        features = texture(samples, grid.networks(False))[:, : unfitted.TEXTURE_FEATURES]
        distances = Metric("cosine").distances(features, features)
        apart = np.quantile(distances[np.array(people)[:, None] != people], [0.5, 0.01, 1e-4])
        asymmetry = gabor.asymmetry(texture.inner(texture.faces(samples, grid.networks(False))))
        yield (
            f"Texture, {name}",
            *(f"{each:.4f}" for each in apart),
            "",
            f"{np.median(asymmetry):.3f}",
        )


def quality_limits() -> Iterator[tuple[object, ...]]:
    yield "Check", "Limit", "Typical", "LFW: least 0.3%", "Median", "Greatest 0.3%"
    pictures = [(who, files[0]) for who, files in tuning_people("lfw").items()]
    samples = [sample for _, sample in grid.samples_of("lfw", True, pictures)]
    values = [quality.measure(sample, PHOTO, grid.networks(True)) for sample in samples]
    for name, check in quality.CHECKS.items():
        if measured := [each[name] for each in values if name in each]:
            yield (
                name,
                check.limit,
                check.typical,
                *np.quantile(measured, [0.003, 0.5, 0.997]).round(2),
            )


def sensitivity(name: str) -> Iterator[tuple[object, ...]]:
    """Strangers named, on average and at worst, and known faces named, at each value."""
    module, others, cells = TUNED[name]
    yield name, *(f"{c[0]}, {c[2]} x {c[3]}{', networks' * c[1]}" for c in cells)
    for value in sorted([*others, getattr(module, name)]):
        title = f"{value} (in use)" if value == getattr(module, name) else value
        with patch.object(module, name, value):
            yield title, *(_summary(*cell) for cell in cells)


def growth() -> Iterator[tuple[object, ...]]:
    """Trained on a tenth of 800 people, and not again."""
    yield "GROWTH_MARGIN", "No networks", "With networks"
    draws = list(grid.draws(tuning_people("lfw"), 800, 1, 3))
    for value in 0, constants.GROWTH_MARGIN, 0.5:
        with patch.object(constants, "GROWTH_MARGIN", value):
            yield value, *(_grown(draws, with_networks) for with_networks in (False, True))


def _grown(draws: list[grid.Draw], with_networks: bool) -> str:
    results = []
    for files in draws:
        draw = grid.captured("lfw", with_networks, files)
        model = grid.served("lfw", with_networks, draw.enrolled[:80]).model
        results.append(grid.tried(grid.served("lfw", with_networks, draw.enrolled, model), draw))
    return _figures(results)


def _summary(name: str, with_networks: bool, size: int, photos: int, count: int) -> str:
    # The other sets have too few people to halve.
    people = tuning_people(name) if name == "lfw" else grid.files(name)
    found = grid.cell(name, with_networks, size, photos, count, people)
    return _figures([result for _, result in found])


def _figures(results: list[grid.Result]) -> str:
    strangers, known = np.array([result[:2] for result in results]).T
    return f"{strangers.mean():.2f} ({strangers.max():.1f}) / {known.mean():.1f}"


if __name__ == "__main__":
    measured = {"references": references, "quality": quality_limits, "GROWTH_MARGIN": growth}
    measured["grouping"] = grouping.constants
    for part in sys.argv[1:] or [*measured, *TUNED]:
        print()
        print_table(measured[part]() if part in measured else sensitivity(part))
