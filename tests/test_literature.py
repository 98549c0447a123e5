"""The literature's figures, through the SDK and a `facespace serve` process."""

import numpy as np
import pytest

from tests import datasets, gait, protocols


@pytest.mark.parametrize(
    ("recipe", "correct", "test_error"),
    [
        ({"method": "pca", "rank": 40}, 177, 0.3041),
        ({"method": "pca", "rank": 100}, 175, 0.2473),
        ({"method": "pca", "rank": 199}, 180, 0.2179),
        ({"method": "2dpca", "rank": 7}, 186, None),
        ({"method": "bdpca", "rank": (10, 10), "metric": "euclidean"}, 182, 0.2432),
        ({"method": "bdpca", "rank": (18, 4), "metric": "euclidean"}, 179, 0.3345),
        ({"method": "bdpca", "rank": (18, 4)}, 190, None),
        ({"method": "bdpca", "rank": (18, 4), "metric": "amd", "p": 0.125}, 191, None),
    ],
)
def test_orl_before_and_after_a_restart(server, recipe, correct, test_error):
    files, probes = datasets.split("orl")
    with server.client() as client:
        gallery = protocols.enrolled(client, "orl", files)
        gallery.train(**recipe)
        before = protocols.answers(gallery, probes)
        assert 200 - protocols.errors(gallery, probes) == pytest.approx(correct, abs=1)
        server.restart()
        assert protocols.answers(gallery, probes) == before
        assert len(gallery.runs()) == 1
        if test_error:
            seen = [gallery.reconstruct(file) for each in probes.values() for file in each]
            centred = np.array([each.array + each.residual for each in seen]) - gallery.basis().mean
            error = sum(each.error**2 for each in seen) / np.square(centred, dtype=float).sum()
            assert error == pytest.approx(test_error, abs=2e-4)


def test_orl_by_class_means(client):
    everyone = datasets.people("orl")
    gallery = protocols.enrolled(client, "orl", {p: files[:8] for p, files in everyone.items()})
    assert gallery.train(method="pca", energy=0.9, class_means=True).chosen.rank == (17,)
    wrong = protocols.errors(gallery, {person: files[8:] for person, files in everyone.items()})
    assert 80 - wrong == pytest.approx(70, abs=1)


def test_gait_by_mpca_and_with_lda(server):
    def candidates(walk):
        return [int(each.subject) for each in gallery.identify_sequence(list(walk)).candidates]

    tensors, labels = gait.gallery()
    with server.client() as client:
        gallery = client.gallery("gait")
        items = gallery.enroll_many(zip(map(str, labels), tensors, strict=True))
        assert {item.framing for item in items} == {"tensor"}
        model = gallery.train(method="mpca", energy=0.97, keep=300, metric="mad")
        assert model.chosen.rank == (26, 15, 10)
        assert gait.mean_rates(candidates) == pytest.approx([47.9, 68.6], abs=0.5)
        gallery.train(method="mpca", energy=0.97, keep=300, lda=True)
        assert gait.mean_rates(candidates)[0] >= 52
