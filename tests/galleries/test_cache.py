import pytest

from facespace_server.galleries import cache, snapshot
from facespace_server.galleries.snapshot import TextById
from tests.people import enroll_vectors, nearest, vector


@pytest.fixture
def loads(monkeypatch):
    """The names of the galleries that are loaded from the store, as they are."""
    names, load = [], snapshot.load

    def noted(db, gallery, networks):
        names.append(gallery.name)
        return load(db, gallery, networks)

    monkeypatch.setattr(snapshot, "load", noted)
    return names


def test_small_galleries_take_turns_in_memory_and_a_large_one_stays(start, loads, monkeypatch):
    monkeypatch.setattr(cache, "_SMALL", 40)
    with start() as client:
        for name, people in {"a": 12, "b": 12, "c": 12, "large": 20}.items():
            enroll_vectors(client, range(people), gallery=name).train(method="pca", rank=8)
    loads.clear()
    with start(cached_galleries=2) as client:
        assert sorted(loads) == ["a", "b", "large"]
        loads.clear()
        for name in ("a", "c", "a", "b", "large"):
            assert nearest(client.gallery(name), vector(3, 9)) == "p3"
        assert loads == ["c", "b"]
        client.gallery("c").enroll("late", vector(50, 0))
        assert nearest(client.gallery("c"), vector(50, 1)) == "late"


def test_a_snapshot_s_names_do_not_change_when_the_next_is_made():
    names = {id_: f"p{id_}" for id_ in (1, 2, 1023, 1024, 5000)}
    old = TextById.of(names)
    new = old.updated([2, 1024, 9000], {2: "renamed", 9000: "new"})
    assert {id_: old.get(id_) for id_ in [*names, 9000]} == names | {9000: ""}
    assert [new.get(id_) for id_ in (1, 2, 1024, 9000)] == ["p1", "renamed", "", "new"]
