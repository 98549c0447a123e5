import numpy as np
import pytest

from tests.recognition.galleries import Gallery, face

STAFF = Gallery.of(face, range(9), 3)
HEIGHT, WIDTH, GAP = 112, 92, 2


def tiles(sheet):
    return [
        sheet[top : top + HEIGHT, left : left + WIDTH]
        for top in range(0, sheet.shape[0], HEIGHT + GAP)
        for left in range(0, sheet.shape[1], WIDTH + GAP)
    ]


@pytest.mark.parametrize("method", ["pca", "2dpca", "bdpca", "mpca"])
def test_every_tile_has_detail_in_most_of_its_rows(method):
    sheet = STAFF.train(method=method, energy=0.95).eigenfaces(5)
    assert all((np.ptp(tile, axis=1) > 0).mean() > 0.8 for tile in tiles(sheet)[:6])


def test_2dpca_shows_the_sub_images_of_the_mean_face():
    model = STAFF.train(method="2dpca", rank=(5,))
    mean, vectors = model.basis.mean, model.basis.bases[1]
    for tile, vector in zip(tiles(model.eigenfaces(15))[1:], vectors.T, strict=True):
        sub_image = mean @ np.outer(vector, vector)
        assert np.corrcoef(tile.ravel(), sub_image.ravel())[0, 1] > 0.999
