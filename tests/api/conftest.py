import pytest

from facespace_server import embedded
from tests.calls import OverGrpc, OverHttp


@pytest.fixture
def client(tmp_path):
    with embedded(tmp_path / "data", http_port=0) as client:
        yield client


@pytest.fixture(params=[OverGrpc, OverHttp])
def call(request, client):
    """Makes a call over each transport in turn."""
    return request.param(client)
