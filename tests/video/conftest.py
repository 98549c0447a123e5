import pytest

from facespace_server import embedded
from tests import datasets, videos


@pytest.fixture
def client(tmp_path):
    """With no networks."""
    with embedded(tmp_path / "data", http_port=0) as client:
        yield client


@pytest.fixture
def staff(client):
    """Ada, Grace and Alan, who are drawn people 0 to 2."""
    return videos.enroll_drawn(client)


@pytest.fixture(scope="module")
def equipped(tmp_path_factory):
    with embedded(tmp_path_factory.mktemp("data"), networks=datasets.folder("networks")) as client:
        yield client
