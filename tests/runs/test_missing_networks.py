import shutil

import pytest

from facespace import errors
from facespace_server import embedded
from tests import datasets, onnx_files, protocols
from tests.servers import until


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(datasets.folder("networks"), tmp_path / "networks")


@pytest.fixture
def people():
    """Files to enrol, and a probe of the first person."""
    enrolled, probes = datasets.split("georgia_tech")
    few = {name: files[:2] for name, files in list(enrolled.items())[:6]}
    return few, probes[next(iter(few))][0]


def erase(gallery, name):
    gallery.delete_subject(name)
    until(lambda: not gallery.info().erasure_pending)


@pytest.mark.parametrize("mishap", ["stray", "moved"])
def test_loaded_networks_serve_through_a_deletion(tmp_path, folder, people, mishap):
    (first, *_, last), probe = people
    with embedded(tmp_path / "data", networks=folder) as client:
        gallery = protocols.enrolled(client, "georgia_tech", people[0])
        network = gallery.train().network
        if mishap == "stray":
            (folder / "a.onnx").write_bytes(onnx_files.unknown_embedder())
        else:
            (folder / "mobilefacenet.onnx").unlink()
        client.server_info()
        erase(gallery, last)
        assert gallery.model().network == network
        assert gallery.identify(probe).subject == first


@pytest.mark.parametrize("recipe", [{}, {"descriptor": "network"}])
def test_a_gallery_returns_to_its_recipe_when_the_embedder_is_back(
    tmp_path, folder, people, recipe
):
    (first, *_, one, another), probe = people
    with embedded(tmp_path / "data", networks=folder) as client:
        before = protocols.enrolled(client, "georgia_tech", people[0]).train(**recipe)
    away = (folder / "mobilefacenet.onnx").rename(tmp_path / "away")
    for name in (one, another):
        with embedded(tmp_path / "data", networks=folder, auto_retrain=False) as client:
            erase(client.gallery(client.galleries()[0].name), name)
    with embedded(tmp_path / "data", networks=folder, auto_retrain=False) as client:
        gallery = client.gallery(client.galleries()[0].name)
        if recipe:
            with pytest.raises(errors.NotReadyError, match="needs an embedder"):
                gallery.identify(probe)
        else:
            assert gallery.model().chosen.descriptor == "texture"
        away.rename(folder / "mobilefacenet.onnx")
        until(lambda: gallery.identify(probe) and gallery.model().network)
        assert (gallery.model().recipe, gallery.model().chosen) == (before.recipe, before.chosen)
        assert gallery.identify(probe).subject == first
