"""A quick part of `make accuracy`, at bounds close to the figures of docs/performance.md."""

import numpy as np
import pytest

from facespace_server.imaging.framing import PHOTO
from facespace_server.imaging.quality import assess
from tests import grid
from tests.spoiling import SPOILERS


@pytest.mark.parametrize(
    ("name", "with_networks", "size", "photos", "least_known"),
    [
        ("orl", False, 1, 1, 67),
        ("orl", False, 4, 3, 81),
        ("orl", False, 12, 1, 62),
        ("orl", False, 30, 3, 90),
        ("orl", True, 1, 1, 97),
        ("orl", True, 4, 1, 96),
        ("orl", True, 30, 1, 96),
        ("yaleb", False, 10, 8, 90),
        ("yaleb", True, 4, 3, 35),
        ("georgia_tech", True, 2, 1, 96),
        ("georgia_tech", True, 30, 1, 96),
    ],
)
def test_a_small_gallery_keeps_the_rate(name, with_networks, size, photos, least_known):
    count = 30 if size < 8 else 6
    results = [result for _, result in grid.cell(name, with_networks, size, photos, count)]
    strangers, known, misnamed = np.array([result[:3] for result in results]).T
    assert strangers.mean() <= 1.5
    assert strangers.max() <= 5
    assert misnamed.mean() <= 1.5
    assert known.mean() >= least_known


@pytest.fixture(scope="module")
def badges():
    draw = grid.captured("lfw", True, grid.badges(400))
    return draw, grid.served("lfw", True, draw.enrolled)


def test_one_photo_each_keeps_the_rate_and_says_so(badges):
    draw, recogniser = badges
    result = grid.tried(recogniser, draw)
    assert result.strangers <= 1.5
    assert result.known >= 92
    assert result.reported.high < 0.03


@pytest.mark.parametrize("rate", [0.001, 0.1])
def test_another_rate_is_kept_too(badges, rate):
    draw, recogniser = badges
    # One stranger in 1,007 is already 0.1%.
    assert grid.tried(recogniser, draw, rate).strangers <= max(150 * rate, 0.2)


def test_the_rate_holds_after_growth_and_after_deletions(badges):
    many, large = badges
    few = many._replace(enrolled=many.enrolled[:40], known=many.known[:40])
    small = grid.served("lfw", True, few.enrolled)
    for draw, model in (many, small.model), (few, large.model):
        result = grid.tried(grid.served("lfw", True, draw.enrolled, model), draw)
        assert result.strangers <= 1.5
        assert result.known >= 80


def test_a_few_second_photos_do_not_cost_recognition(badges):
    draw, _ = badges
    before = draw._replace(enrolled=draw.enrolled[:150], known=draw.known[5:149])
    after = before._replace(enrolled=draw.enrolled[:149] + draw.known[:5])
    known = [grid.tried(grid.served("lfw", True, d.enrolled), d).known for d in (before, after)]
    assert min(known) >= 94


def test_small_faces_are_ranked_better_than_by_the_bare_network(badges):
    draw, recogniser = badges
    ours, bare = grid.small_rank1(recogniser, draw.enrolled, grid.badges(400).known[:200])
    assert ours >= 1.15 * bare


def test_ordinary_photos_are_not_called_poor(badges):
    draw, _ = badges
    qualities = assess([sample for _, sample in draw.strangers], PHOTO, grid.networks(True))
    assert grid.percent([not quality.usable for quality in qualities]) <= 0.5


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_poor_crop_attracts_no_strangers_whose_crops_are_like_it(kind):
    assert grid.attracted("orl", False, SPOILERS[kind]) <= 5
