"""CONTRIBUTING.md's recipe for a new descriptor, followed on a copy of the server's source."""

import os
import re
import shutil
from pathlib import Path

import pytest

import facespace_server
from facespace_server.imaging.drawn import draw_face
from tests.servers import Server

PAGE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()
PEOPLE = range(10)


@pytest.fixture
def edited_server(tmp_path):
    section = PAGE[PAGE.index("## Adding a descriptor") :]
    own_file, registry_line = re.findall(r"```python\n(.*?)```", section, re.DOTALL)[:2]
    copy = tmp_path / "code" / "facespace_server"
    shutil.copytree(Path(facespace_server.__file__).parent, copy)
    (copy / "recognition/descriptors/thumbnail.py").write_text(own_file)
    registry, start = copy / "recognition/descriptors/__init__.py", "\nDESCRIPTORS = {\n"
    registry.write_text(registry.read_text().replace(start, start + registry_line))
    path = os.pathsep.join([str(copy.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    with Server(tmp_path / "data", env={"PYTHONPATH": path}) as server:
        yield server


def test_a_descriptor_added_in_two_files_is_trained_stored_and_identified_with(edited_server):
    recipes = {"auto": {}, "pca": {"method": "pca", "rank": 20}}
    with edited_server.client() as client:
        for name, recipe in recipes.items():
            gallery = client.create_gallery(name, framing="cropped")
            for person in PEOPLE:
                gallery.enroll(str(person), [draw_face(person, view) for view in range(4)])
            assert gallery.train(descriptor="thumbnail", **recipe).chosen.descriptor == "thumbnail"
    edited_server.restart()
    with edited_server.client() as client:
        for name in recipes:
            gallery = client.gallery(name)
            assert [model.chosen.descriptor for model in gallery.models()] == ["thumbnail"]
            results = [gallery.identify(draw_face(person, 0)) for person in PEOPLE]
            assert [result.subject for result in results] == [str(person) for person in PEOPLE]
