"""A sample goes through the networks once, however often its gallery is trained."""

import gc
import io
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from facespace_server import embedded
from facespace_server.imaging import Embedder, Networks, quality
from facespace_server.imaging.networks.yunet import YuNet
from facespace_server.recognition.descriptors import gabor
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.runs.plan import Training
from facespace_server.runs.tasks import Tasks
from facespace_store import arrays, galleries
from facespace_store.sqlite import SqliteReader
from tests import datasets, protocols
from tests.servers import until


@pytest.fixture
def passes(monkeypatch):
    """The names of the networks' methods, as they are called."""
    names = []

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: names.append(name) or real(*args))

    for owner, name in (Embedder, "embed"), (YuNet, "inspect"), (YuNet, "refine"):
        count(owner, name)
    return names


@pytest.fixture
def client(tmp_path):
    with embedded(tmp_path, networks=datasets.folder("networks"), auto_retrain=False) as client:
        yield client


def enrolled(client, name):
    """A gallery of 24 people, and a probe of each."""
    files, probes = datasets.split(name)
    few = {person: files[person][:2] for person in list(files)[:24]}
    return protocols.enrolled(client, name, few), [probes[person][0] for person in few]


def stored_outputs(directory):
    with closing(sqlite3.connect(directory / "facespace.db")) as db:
        return dict(db.execute("SELECT sample_id, arrays FROM outputs"))


@pytest.mark.parametrize("name", ["georgia_tech", "orl"])
def test_no_later_training_rollback_or_erasure_runs_a_network(client, passes, name):
    gallery, _ = enrolled(client, name)
    gallery.train()
    passes.clear()
    gallery.train(descriptor="network")
    gallery.rollback()
    gallery.delete_subject(next(gallery.subjects()).name)
    until(lambda: not gallery.info().erasure_pending)
    assert passes == []


def test_a_rollback_describes_and_judges_no_photo_again(client, monkeypatch):
    gallery, probes = enrolled(client, "georgia_tech")
    gallery.train()
    before = [gallery.identify(probe).candidates for probe in probes]
    gallery.train(descriptor="network")
    with monkeypatch.context() as patch:
        patch.delattr(gabor, "describe")
        patch.delattr(quality, "_measure")
        gallery.rollback()
    assert [gallery.identify(probe).candidates for probe in probes] == before


def test_a_photo_is_embedded_when_it_is_enrolled_and_not_by_its_first_training(client, passes):
    gallery, _ = enrolled(client, "georgia_tech")
    assert passes.count("refine") == gallery.info().samples
    passes.clear()
    assert gallery.train().network
    assert passes == []


def test_a_fit_keeps_no_copy_of_what_is_stored(client, tmp_path):
    """A classic method streams over up to 100,000 photos, each with some kilobytes of these."""
    gallery, _ = enrolled(client, "georgia_tech")
    gallery.train()
    store = SqliteReader(tmp_path / "facespace.db")
    with store.read() as db:
        row = galleries.get(db, gallery.name)
    tasks = Tasks(store, Networks(datasets.folder("networks")), row)
    plan = Training(CheckedRecipe("bdpca", rank=(4, 4)), activate=False)
    tasks.networks.refresh()
    tracemalloc.start()
    try:
        tasks.fit(lambda event: None, plan, lenient=False, one_moment=False)
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        del tasks
        gc.collect()
        held -= tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 500 * row.samples


def test_a_restored_gallery_works_them_out_again_and_trains_to_the_same_answers(client, tmp_path):
    gallery, probes = enrolled(client, "georgia_tech")
    gallery.train()
    before, backup = [gallery.identify(probe).candidates for probe in probes], io.BytesIO()
    outputs = stored_outputs(tmp_path)
    client.backup(backup)
    client.restore(io.BytesIO(backup.getvalue()), replace=True)
    assert stored_outputs(tmp_path) == {}
    gallery.train()
    assert stored_outputs(tmp_path).keys() == outputs.keys()
    assert [gallery.identify(probe).candidates for probe in probes] == before


def test_embeddings_and_measures_are_erased_with_their_sample(client, tmp_path):
    gallery, _ = enrolled(client, "georgia_tech")
    traces = [each.tobytes() for each in arrays.decode_named(stored_outputs(tmp_path)[1]).values()]

    def in_the_files():
        contents = b"".join(path.read_bytes() for path in tmp_path.glob("facespace.db*"))
        return [trace in contents for trace in traces]

    assert in_the_files() == [True, True, True]
    gallery.delete_sample(1)
    assert in_the_files() == [False, False, False]
