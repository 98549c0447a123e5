"""docker-compose.yml as Compose itself reads it, which needs no Docker engine."""

import json
import subprocess
from pathlib import Path

from tests import skips


def test_the_documented_command_starts_two_replicas_with_a_fixed_port_each():
    compose = skips.need_program("docker-compose", "conda install -c conda-forge docker-compose")
    command = [compose, "--profile", "replicas", "config", "--format", "json", "replica"]
    services = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))[
        "services"
    ]
    assert "ports" not in services.pop("postgres")
    ports = [port for service in services.values() for port in service["ports"]]
    assert sorted((port["host_ip"], port["published"]) for port in ports) == [
        ("127.0.0.1", "50061"),
        ("127.0.0.1", "50062"),
    ]
    first, second = services.values()
    assert first["environment"] == second["environment"]
