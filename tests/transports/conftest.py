import httpx
import pytest

from facespace_server import embedded


@pytest.fixture
def client(tmp_path):
    with embedded(tmp_path / "data", http_port=0) as client:
        yield client


@pytest.fixture
def http(client):
    """An admin's HTTP client of the same server."""
    url, headers = client.server_info().http_url, {"authorization": f"Bearer {client.key}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as http:
        yield http
