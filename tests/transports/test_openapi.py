import subprocess
import sys

import pytest

from tests.calls import METHODS
from tests.people import enroll_staff

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
# So that some requests name things that exist. Deleting the gallery would end that.
SETTINGS = """
[dictionaries.galleries]
values = ["staff"]
[dictionaries.subjects]
values = ["Ada", "Grace", "Alan"]
[dictionaries.ids]
values = [1, 2]
[parameters]
"path.gallery" = { dictionary = "galleries", probability = 0.8 }
"path.subject" = { dictionary = "subjects", probability = 0.5 }
"path.sample_id" = { dictionary = "ids", probability = 0.5 }
"path.run_id" = { dictionary = "ids", probability = 0.5 }
"path.version" = { dictionary = "ids", probability = 0.5 }
"""


def test_every_call_and_field_is_described_from_the_protos(http):
    document = http.get("/openapi.json", headers={"authorization": ""}).json()
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert {each["operationId"] for each in operations} >= {method.name for method in METHODS}
    assert not any(each["description"].startswith("\n") for each in operations)
    for name, schema in document["components"]["schemas"].items():
        assert all(field["description"] for field in schema["properties"].values()), name


@pytest.mark.long
def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(client, http, tmp_path):
    enroll_staff(client).train()
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/openapi.json"]
    command += ["--header", f"authorization: {http.headers['authorization']}", "--checks", CHECKS]
    command += ["--seed", "0", "--max-examples", "20", "--phases", "fuzzing", "--no-color"]
    command += ["--exclude-operation-id-regex", "^(Delete.*|RenderReport)$"]
    kept = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert kept.returncode == 0, kept.stdout + kept.stderr
    command[-2] = "--include-operation-id-regex"
    command[-1] = "^Delete"
    deleted = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert deleted.returncode == 0, deleted.stdout + deleted.stderr
