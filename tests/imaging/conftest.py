import io

import pytest
from PIL import Image

from facespace_server.imaging import Networks
from tests import datasets


@pytest.fixture(scope="session")
def offline():
    return Networks(None)


@pytest.fixture(scope="session")
def online():
    return Networks(datasets.folder("networks"))


@pytest.fixture(params=["offline", "online"])
def either(request):
    """Each detector in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def encode():
    def encode(picture, kind="PNG", **options):
        image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        file = io.BytesIO()
        image.save(file, kind, **options)
        return file.getvalue()

    return encode
