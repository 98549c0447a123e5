"""Stores and backups that the first release wrote, whose thresholds let too many strangers in."""

import shutil
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from facespace import Client, Model
from facespace_server import embedded
from facespace_server.imaging.drawn import draw_face
from facespace_server.runs import policy
from facespace_server.service import Settings, running
from tests import datasets, released
from tests.people import blurred, vector
from tests.servers import FACESPACE, until

KEY = "a-key-that-is-long-enough-to-be-accepted"
BLUR, STRANGERS = 30, range(40, 70)


@cache
def lfw():
    return list(datasets.people("lfw").values())


def photo(person, view):
    return np.array(Image.open(lfw()[person][view]))


class Kind(NamedTuple):
    """A gallery of so many `people`, numbered from 0, with three views of each."""

    picture: Callable
    framing: str
    people: int
    recipe: dict
    pinned: bool = False
    poor: bool = False  # It also has "Blur", whose only sample is blurred.


drawn = cache(draw_face)
KINDS = {
    "tiny-texture": Kind(drawn, "cropped", 3, {}, poor=True),
    "texture": Kind(drawn, "cropped", 12, {}, poor=True),
    "class-means": Kind(drawn, "cropped", 12, {"method": "pca", "rank": 11, "class_means": True}),
    "tiny-tensors": Kind(vector, "tensor", 3, {}),
    "tensors": Kind(vector, "tensor", 30, {}),
    "pinned": Kind(vector, "tensor", 30, {"method": "pca", "rank": 12}, pinned=True),
    "tiny-network": Kind(photo, "photo", 3, {}, poor=True),
    "fused": Kind(photo, "photo", 12, {"descriptor": "fused"}, poor=True),
}


class Record(NamedTuple):
    """What a gallery's user can see of its model."""

    model: Model
    pinned: bool
    basis: list
    features: np.ndarray
    threshold: float


def record(gallery):
    probe, basis = KINDS[gallery.name].picture(0, 9), gallery.basis()
    return Record(
        gallery.model(),
        gallery.info().pinned,
        [basis.mean, *basis.bases, *basis.spectra],
        gallery.project(probe),
        gallery.identify(probe).threshold,
    )


def build(client, name):
    kind, gallery = KINDS[name], client.gallery(name)
    for person in range(kind.people):
        views = [kind.picture(person, view) for view in range(3)]
        gallery.enroll(f"p{person}", views, framing=kind.framing)
    if kind.poor:
        gallery.enroll("Blur", blurred(kind.picture(BLUR, 0)))
    gallery.train(**kind.recipe)
    if kind.pinned:
        gallery.train()
        gallery.rollback()
    return gallery


class Written(NamedTuple):
    """A store that the first release wrote. Beside it is a backup of each gallery."""

    data: Path
    networks: Path
    records: dict[str, Record]
    attracted: dict[str, int]  # How many blurred strangers it found nearest to "Blur".

    def backup(self, name):
        return self.data.with_name(f"{name}.backup")

    def open(self, data):
        """Today's server, on a copy of the store in `data`."""
        if not data.exists():
            shutil.copytree(self.data, data)
        return embedded(data, networks=self.networks, auto_retrain=False)


def write(code, folder, networks, names):
    written = Written(folder / "data", networks, {}, {})
    server = released.server(code, written.data, "--networks", networks)
    with server, server.client() as client:
        for name in names:
            gallery = build(client, name)
            written.records[name] = record(gallery)
            if KINDS[name].poor:
                nearest = [each.candidates[0].subject for each in blurred_strangers(gallery)]
                written.attracted[name] = nearest.count("Blur")
            client.backup(written.backup(name), gallery=name)
        server.stop()
    return written


@pytest.fixture(scope="module", autouse=True)
def _prompt_refits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policy, "_QUIET_SECONDS", 0)
        yield


@pytest.fixture(scope="module")
def code():
    with released.unpacked() as folder:
        yield folder


@pytest.fixture(scope="module")
def offline(code, tmp_path_factory):
    names = [name for name, kind in KINDS.items() if kind.framing != "photo"]
    folder = tmp_path_factory.mktemp("offline")
    return write(code, folder, folder / "no-networks", names)


@pytest.fixture(scope="module")
def online(code, tmp_path_factory):
    names = [name for name, kind in KINDS.items() if kind.framing == "photo"]
    return write(code, tmp_path_factory.mktemp("online"), datasets.folder("networks"), names)


@pytest.fixture
def written(request, name):
    """The store that has the gallery of this `name`."""
    return request.getfixturevalue("online" if KINDS[name].framing == "photo" else "offline")


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    """Gives a client of today's server on a store, which the tests share and so must only read."""
    with ExitStack() as stack:
        clients = {}

        def upgrade(written):
            if written.data not in clients:
                data = tmp_path_factory.mktemp("upgraded") / "data"
                client = clients[written.data] = stack.enter_context(written.open(data))
                for name in written.records:
                    calibrated(client.gallery(name))
            return clients[written.data]

        yield upgrade


@pytest.fixture
def upgraded(upgrade, written, name):
    return upgrade(written).gallery(name)


def calibrations(gallery):
    """The states of its calibration runs, the oldest first."""
    return [run.state for run in reversed(gallery.runs()) if run.cause == "calibration"]


def calibrated(gallery):
    until(lambda: {"succeeded", "failed"} & set(calibrations(gallery)[-1:]))
    assert gallery.runs()[0].error is None
    return gallery


def restored(client, written, name):
    client.restore(written.backup(name))
    return client.gallery(name)


def strangers_named(gallery):
    probes = (KINDS[gallery.name].picture(person, 0) for person in STRANGERS)
    return sum(face.matched for item in gallery.identify_many(probes) for face in item.faces)


def blurred_strangers(gallery):
    probes = (blurred(KINDS[gallery.name].picture(person, 0)) for person in STRANGERS)
    results = (gallery.identify(probe, top_k=20) for probe in probes)
    return [result for result in results if result.outcome != "no_face"]


def assert_same_fit(now, then):
    for field in ("version", "recipe", "chosen", "feature_shape", "network", "create_time"):
        assert getattr(now.model, field) == getattr(then.model, field)
    assert now.pinned == then.pinned
    assert all(np.array_equal(*pair) for pair in zip(now.basis, then.basis, strict=True))
    if now.model.network:  # Another runtime, in bf16 where the processor has it.
        lengths = np.linalg.norm(now.features) * np.linalg.norm(then.features)
        assert now.features @ then.features / lengths >= 0.999
    else:
        np.testing.assert_allclose(now.features, then.features, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", KINDS)
def test_the_first_start_changes_a_model_s_threshold_and_nothing_else(upgraded, written, name):
    now, then = record(upgraded), written.records[name]
    assert calibrations(upgraded) == ["succeeded"]
    assert_same_fit(now, then)
    assert now.pinned == KINDS[name].pinned
    assert now.threshold != then.threshold


@pytest.mark.parametrize("name", KINDS)
def test_a_model_that_was_calibrated_again_tells_known_people_from_strangers(upgraded, name):
    kind = KINDS[name]
    probes = [(f"p{n}", kind.picture(n, view)) for n in range(kind.people) for view in (7, 8, 9)]
    right = [upgraded.identify(probe).subject == subject for subject, probe in probes]
    assert np.mean(right) >= 0.75
    assert strangers_named(upgraded) <= 1


@pytest.mark.parametrize("name", KINDS)
def test_a_restored_model_is_strict_until_it_is_calibrated_as_at_a_first_start(
    upgraded, written, name, tmp_path, pause
):
    pause.after("calibration")
    with embedded(tmp_path, networks=written.networks) as client:
        gallery = restored(client, written, name)
        with pause:
            meanwhile = record(gallery)
            assert strangers_named(gallery) == 0
        afterwards = record(calibrated(gallery))
    then = written.records[name]
    assert meanwhile.threshold < then.threshold
    assert afterwards.threshold == pytest.approx(record(upgraded).threshold)
    assert_same_fit(afterwards, then)


def test_a_model_is_calibrated_again_only_once(offline, tmp_path):
    with offline.open(tmp_path / "data") as client:
        galleries = [calibrated(client.gallery(name)) for name in offline.records]
        first = {gallery.name: record(gallery) for gallery in galleries}
        client.backup(tmp_path / "new.backup", gallery="tensors")
    with offline.open(tmp_path / "data") as client:
        client.restore(tmp_path / "new.backup", replace=True)
        runs = {name: calibrations(client.gallery(name)) for name in first}
        # Once this has been seen to, the server has had its chance to look at the others.
        client.restore(offline.backup("pinned"), replace=True)
        calibrated(client.gallery("pinned"))
        for name in first.keys() - {"pinned"}:
            gallery = client.gallery(name)
            now = record(gallery)
            assert (now.model, now.threshold) == (first[name].model, first[name].threshold)
            assert calibrations(gallery) == runs[name]


def test_a_rollback_to_a_released_model_calibrates_it_and_keeps_the_pin(offline, tmp_path, pause):
    pause.after("calibration", times=2)
    with embedded(tmp_path, auto_retrain=False) as client:
        gallery, then = restored(client, offline, "texture"), offline.records["texture"]
        with pause:
            assert gallery.train().version == 2
        gallery.rollback()
        with pause:
            assert record(gallery).threshold < then.threshold
        assert calibrations(calibrated(gallery)) == ["cancelled", "succeeded"]
        assert_same_fit(record(gallery), then._replace(pinned=True))


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.poor])
def test_a_stored_poor_sample_is_kept_but_attracts_nobody(upgraded, written, name):
    assert written.attracted[name] > len(STRANGERS) / 2
    results = blurred_strangers(upgraded)
    assert not any(results)
    candidates = {candidate.subject for result in results for candidate in result.candidates}
    assert candidates == {f"p{person}" for person in range(KINDS[name].people)}

    [sample] = upgraded.samples("Blur")
    [finding] = (each for each in upgraded.audit() if each.kind == "poor_sample")
    assert (finding.sample_id, finding.quality.problems) == (sample.id, ("blurred",))


def test_status_explains_the_calibration_and_then_names_whoever_has_no_usable_sample(
    offline, tmp_path, pause
):
    pause.after("calibration")
    with embedded(tmp_path) as client:
        status = partial(subprocess.check_output, [*FACESPACE, "status", "--data", tmp_path])
        gallery = restored(client, offline, "texture")
        with pause:
            assert b"being calibrated again" in status()
        calibrated(gallery)
        assert b"No usable sample is left of 'Blur'." in status()


def test_an_erasure_cancels_the_calibration_of_the_model_that_it_destroys(offline, tmp_path, pause):
    pause.after("calibration")
    with embedded(tmp_path, auto_retrain=False) as client:
        gallery = restored(client, offline, "tensors")
        with pause:
            gallery.delete_subject("p0")
            assert calibrations(gallery) == ["cancelled"]
        until(lambda: not gallery.info().erasure_pending)
        assert [model.version for model in gallery.models()] == [2]
        assert [gallery.identify(vector(n, 9)).subject for n in (0, 1)] == [None, "p1"]


def test_every_replica_serves_the_calibration_that_one_of_them_made(code, postgresql, tmp_path):
    database, env = postgresql.new_database(), {"FACESPACE_ADMIN_KEY": KEY}
    old = released.server(code, tmp_path / "old", "--database", database, env=env)
    with old, old.client() as client:
        then = record(build(client, "texture"))
    with ExitStack() as stack:

        def replica(name):
            settings = Settings(tmp_path / name, None, database, auto_retrain=False)
            address = stack.enter_context(running(settings)).address
            return stack.enter_context(Client(address, key=KEY)).gallery("texture")

        replicas = replica("a"), replica("b")
        stored = calibrated(replicas[0]).model().threshold
        for gallery in replicas:
            now = record(gallery)
            assert_same_fit(now, then)
            assert now.threshold == pytest.approx(stored) != then.threshold
            candidates = gallery.identify(blurred(drawn(BLUR, 1)), top_k=20).candidates
            assert "Blur" not in {candidate.subject for candidate in candidates}
        assert calibrations(replicas[1]) == ["succeeded"]
