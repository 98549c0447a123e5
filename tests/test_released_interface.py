"""A program that follows the first release's docs keeps working."""

import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests import code_blocks, released
from tests.servers import Server, free_port

PAGES_WITH_CODE = ["README.md"] + [
    f"docs/{name}.md"
    for name in ("cli", "evaluation", "grpc", "guide", "library", "methods", "sdk")
]

EVERY_CALL = """
import os
from pathlib import Path
import facespace

assert facespace.__file__.startswith(os.environ["PYTHONPATH"].split(os.pathsep)[0])
client = facespace.Client()
client.create_gallery("staff", framing="photo")
staff = client.gallery("staff")
first = staff.enroll("Ada", "people/Ada/1.jpg").samples[0]
photos = sorted(Path("people").glob("*/*.jpg"))
assert not any(item.error for item in staff.enroll_many((p.parent.name, p) for p in photos))

assert staff.identify("visitor.jpg").subject == "Ada"
assert staff.identify("stranger.jpg").outcome == "unknown"
assert {face.subject for face in staff.identify_faces("group.jpg")} == {"Ada", "Grace", None}
assert staff.identify_sequence(photos[:2]).subject == "Ada"
assert [item.faces[0].subject for item in staff.identify_many(["visitor.jpg"])] == ["Ada"]
assert staff.verify("Ada", "visitor.jpg").matched
assert staff.audit() == []

model = staff.train(method="pca", rank=5)
assert staff.model().version == model.version in [each.version for each in staff.models()]
assert staff.project("visitor.jpg").shape == (5,)
assert staff.reconstruct("visitor.jpg").array.shape == staff.basis().mean.shape
assert staff.eigenfaces(count=3).width > 0
assert "<html" in staff.report()
assert staff.cancel_run(staff.runs()[0].id).state == "succeeded"
assert staff.rollback().version < model.version

assert staff.sample(first.sample_id).pixels.ndim == 3
assert len(list(staff.samples("Ada"))) == 3
staff.set_metadata("Ada", {"desk": "7"})
assert staff.subject("Ada").metadata == {"desk": "7"}
client.backup("staff.backup")
staff.merge_subjects("Alan", "Grace")
assert staff.delete_sample(first.sample_id).samples == 1
assert staff.delete_subject("Edsger").samples == 3
assert [subject.name for subject in staff.subjects()] == ["Ada", "Grace"]
client.delete_gallery("staff")
client.restore("staff.backup")
assert client.galleries()[0].subjects == staff.info().subjects == 4

key = client.create_key("kiosk", ["identify"])
assert "kiosk" in [each.name for each in client.keys()]
client.revoke_key(key.id)
assert client.server_info().version and list(client.audit_log())
try:
    staff.subject("Nobody")
except facespace.NotFoundError:
    pass
else:
    raise AssertionError("The server's error did not arrive as NotFoundError.")
"""


@pytest.fixture(scope="module")
def release():
    with released.unpacked() as folder:
        yield folder


def public_names(**variables):
    command = [sys.executable, "-P", Path(__file__).with_name("interface.py")]
    return set(subprocess.check_output(command, env=os.environ | variables, text=True).splitlines())


@pytest.fixture(scope="module")
def released_names(release):
    return public_names(PYTHONPATH=released.python_path(release))


def documented_words(release):
    """The words in the user docs' code, and the protos' fields, which the SDK's results have."""
    pages = {release / "README.md", *release.glob("docs/*.md")} - {release / "docs/architecture.md"}
    code = [span for page in pages for span in re.findall(r"`+([^`]+)`+", page.read_text())]
    protos = "".join(file.read_text() for file in release.glob("protos/**/*.proto"))
    return {*re.findall(r"\w+", " ".join(code)), *re.findall(r"(\w+) = \d+", protos)}


def test_every_documented_name_is_still_there(release, released_names):
    words = documented_words(release)
    # The docs refer to --help and to the protos, so every option, call and field is documented.
    documented = {
        name
        for name in released_names
        if not name.startswith("python ") or name.rpartition(".")[2] in words
    }
    assert {
        "python facespace.Gallery.identify.top_k",
        "python facespace.Identification.candidates",
        "python facespace_subspace.fit_lda.ridge",
        "command facespace keys create --scope",
        "rpc facespace.v1.Recognition.Verify(VerifyRequest) returns (Verification)",
    } <= documented
    assert sorted(documented - public_names()) == []


@pytest.mark.long
@pytest.mark.parametrize("page", PAGES_WITH_CODE)
def test_the_released_code_blocks_run(release, page, server, tmp_path):
    [(language, script)] = code_blocks.scripts(release / page).items()
    code_blocks.run(language, script, server, tmp_path / "work")


def test_the_released_sdk_makes_every_call_to_todays_server(release, released_names, tmp_path):
    port = free_port()
    with Server(tmp_path / "data", "--metrics-port", port) as server:
        path = released.python_path(release)
        code_blocks.run("python", EVERY_CALL, server, tmp_path / "work", PYTHONPATH=path)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        metrics = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()
    calls = re.findall(r"^rpc [\w.]+\.(\w+)\(", "\n".join(released_names), re.M)
    assert set(re.findall(r'method="(\w+)",status="OK"', metrics)) == set(calls)
    documented = re.findall(r"`(facespace_\w+)`", (release / "docs/operations.md").read_text())
    assert [name for name in documented if f"# TYPE {name} " not in metrics] == []
