import subprocess
from pathlib import Path

import pytest

from tests import skips

PROTOS = Path(__file__).parents[1] / "protos"
FILES = sorted(str(file.relative_to(PROTOS)) for file in PROTOS.rglob("*.proto"))
OWN_PATH = "example.org/app/faces"


@pytest.mark.parametrize(
    ("options", "folder", "package"),
    [
        ([], "facespace/v1", "facespacev1"),
        ([f"--go_opt=M{file}={OWN_PATH};faces" for file in FILES], OWN_PATH, "faces"),
    ],
    ids=["as it is", "overridden"],
)
def test_the_protos_generate_one_go_package(options, folder, package, tmp_path):
    for program in "protoc", "protoc-gen-go":
        skips.need_program(program, "apt install protobuf-compiler libprotobuf-dev protoc-gen-go")
    subprocess.run(["protoc", f"-I{PROTOS}", f"--go_out={tmp_path}", *options, *FILES], check=True)
    generated = [file.read_text() for file in (tmp_path / folder).glob("*.pb.go")]
    assert len(generated) == len(FILES)
    assert all(f"\npackage {package}\n" in code for code in generated)
