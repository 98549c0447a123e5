"""The promised accuracy, through the server, with default settings.

Each bound is just short of what `make accuracy` measures, so a figure cannot slip unnoticed.
"""

import pytest

from facespace_server import embedded
from facespace_server.recognition.calibration.rates import rate_of
from tests import datasets, protocols


@pytest.fixture
def with_networks(tmp_path):
    with embedded(tmp_path / "data", networks=datasets.folder("networks")) as client:
        yield client


@pytest.mark.parametrize(("name", "most"), [("orl", 1), ("yaleb", 2), ("lfw", 56)])
def test_rank1_errors_without_networks(client, name, most):
    assert protocols.rank1_errors(client, name) <= most


@pytest.mark.parametrize(
    ("name", "most"), [("orl", 1), ("yaleb", 2), ("georgia_tech", 1), ("lfw", 3)]
)
def test_rank1_errors_with_networks(with_networks, name, most):
    assert protocols.rank1_errors(with_networks, name) <= most


@pytest.mark.parametrize(("name", "least_known"), [("orl", 95), ("yaleb", 92)])
def test_strangers_are_refused_and_known_faces_accepted(client, name, least_known):
    strangers, known = protocols.open_set(client, name)
    assert strangers <= 1.5
    assert known >= least_known


@pytest.mark.parametrize(
    ("name", "photos", "least_known_by_people"),
    [
        ("orl", 1, {1: 68, 2: 54, 3: 59}),
        ("orl", 5, {1: 93, 2: 85, 3: 91}),
        ("yaleb", 1, {1: 17, 2: 16, 3: 13}),
        ("yaleb", 5, {1: 66, 2: 59, 3: 55}),
    ],
)
@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_tiny_gallery_refuses_strangers_and_knows_its_people(
    client, name, people, photos, least_known_by_people
):
    strangers, known = protocols.tiny_galleries(client, name, people, photos, draws=15)
    assert strangers <= 1.5
    assert known >= least_known_by_people[people]


def test_one_photo_each_is_enough_to_start(client):
    strangers, known = protocols.one_photo_each(client, "orl", 30)
    assert strangers <= 1.5
    assert known >= 72


def test_people_enrolled_after_training_are_recognised(tmp_path):
    with embedded(tmp_path, auto_retrain=False) as client:
        assert protocols.errors_after_growth(client, "orl") <= 2


def test_unposed_photos_are_safe_without_networks(client):
    strangers, known = protocols.lfw_with_strangers(client)
    assert strangers <= 1.5
    assert known >= 48


def test_unposed_photos_are_recognised_with_networks(with_networks):
    strangers, known = protocols.lfw_with_strangers(with_networks)
    assert strangers <= 1.5
    assert known >= 97
    strangers, known = protocols.one_photo_each(with_networks, "lfw", 60)
    assert strangers <= 2
    assert known >= 90


def test_a_gallery_enrolled_offline_gains_the_networks_by_retraining(client, tmp_path):
    files, probes = datasets.split("lfw")
    gallery = protocols.enrolled(client, "lfw", files)
    (tmp_path / "data" / "networks").symlink_to(datasets.folder("networks"))
    model = gallery.train()
    assert (model.detector, bool(model.network)) == ("yunet", True)
    assert protocols.errors(gallery, probes) <= 7


@pytest.mark.long
def test_a_heavy_tail_that_no_sample_shows_is_found_in_the_whole_gallery(client):
    (strangers, known), reported = protocols.heavy_tail(client, 30_000, strangers=3000)
    assert strangers <= 1.5
    assert known >= 95
    measured = rate_of(round(strangers / 100 * 3000), 3000)
    assert reported.low <= measured.high
    assert measured.low <= reported.high
