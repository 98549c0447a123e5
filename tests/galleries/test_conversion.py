import asyncio
import io
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from facespace import AsyncClient, errors
from facespace.v1 import admin_pb2
from facespace_server import embedded
from facespace_server.galleries import conversion, stored
from facespace_server.imaging.drawn import draw_photo
from facespace_store import galleries, models, open_store, samples
from tests import datasets
from tests.people import NAMES, enroll_staff, enroll_vectors, face, faces
from tests.servers import until


def contents(gallery):
    """All but the samples' boxes, which a conversion adds."""
    return list(gallery.subjects()), [
        (replace(sample, box=None), gallery.sample(sample.id).pixels.tobytes())
        for sample in gallery.samples()
    ]


def stored_samples(tmp_path, name, database=None):
    with closing(open_store(tmp_path / "data", database)) as store, store.read() as db:
        gallery = galleries.get(db, name)
        found = samples.load(db, gallery, samples.ids_after(db, gallery, 0, None))
        return [stored.sample_of(sample) for sample in found]


def test_a_converted_gallery_keeps_everything_and_identifies_photos(admin):
    staff = enroll_staff(admin)
    staff.set_metadata("Ada", {"desk": "7"})
    staff.train()
    with pytest.raises(errors.InvalidInputError, match="galleries convert"):
        staff.enroll("Ada", draw_photo([0], 1), framing="photo")
    before = contents(staff)
    info = staff.convert()
    assert (info.framing, info.shape, info.model_version) == ("photo", (112, 112), None)
    assert contents(staff) == before
    for person, name in enumerate(NAMES[:6]):
        assert staff.identify(draw_photo([person], 7)).candidates[0].subject == name
    assert staff.enroll("Ada", draw_photo([0], 1), framing="photo").samples[0].box


def test_badges_that_were_stored_as_crops_are_recognised_in_ordinary_photos(
    start, database, tmp_path
):
    people = dict(list(datasets.people("lfw").items())[:40])

    def badge(file):
        return np.asarray(Image.open(file).crop((50, 25, 200, 225)).resize((300, 400)))

    with start(networks=datasets.folder("networks")) as client:
        staff = client.create_gallery("staff", framing="cropped", shape=(256, 192))
        for name, photos in people.items():
            staff.enroll(name, Image.fromarray(badge(photos[0])).resize((192, 256)))
        staff.convert()
        named = [staff.identify(photos[1]).subject == name for name, photos in people.items()]
    assert np.mean(named) >= 0.85
    for sample in stored_samples(tmp_path, "staff", database):
        assert (sample.pixels.shape, sample.landmarks.shape) == ((256, 192, 3), (5, 2))
        assert 80 < sample.box.width < 160


def test_tight_crops_gain_their_landmarks(start, database, tmp_path):
    enrolled, probes = datasets.split("orl")
    with start(networks=datasets.folder("networks")) as client:
        orl = client.gallery("orl")
        list(orl.enroll_many((name, file) for name, own in enrolled.items() for file in own))
        orl.convert()
        nearest = [orl.identify(own[0]).candidates[0].subject for own in probes.values()]
    assert nearest == list(probes)
    assert all(each.landmarks is not None for each in stored_samples(tmp_path, "orl", database))


def test_a_crop_that_lies_on_its_side_is_recognised_afterwards(tmp_path):
    people = dict(list(datasets.people("lfw").items())[:6])
    with embedded(tmp_path / "data", networks=datasets.folder("networks")) as client:
        staff = client.create_gallery("staff", framing="cropped", shape=(250, 250))
        for turns, (name, photos) in enumerate(people.items()):
            staff.enroll(name, np.rot90(np.asarray(Image.open(photos[0])), turns))
        staff.convert()
        nearest = [staff.identify(photos[1]).candidates[0].subject for photos in people.values()]
    assert nearest == list(people)


def test_the_old_models_and_pin_go_and_the_false_match_rate_stays(start, database, tmp_path):
    with start() as client:
        staff = enroll_staff(client)
        staff.train(method="bdpca", rank=(18, 4), false_match_rate=0.002)
        staff.train()
        staff.rollback()
        assert not staff.convert().pinned
        assert staff.models() == []
        with pytest.raises(errors.NotFoundError):
            staff.rollback(1)
        staff.identify(draw_photo([0], 7))
        [model] = staff.models()
        assert (model.version, model.recipe.method) == (3, "auto")
        assert model.recipe.false_match_rate == 0.002
        with pytest.raises(errors.NotReadyError, match="no earlier model"):
            staff.rollback()
        staff.delete_subject("Ada")
        until(lambda: not staff.info().erasure_pending)
    with closing(open_store(tmp_path / "data", database)) as store, store.read() as db:
        assert not {1, 2} & models.states(db, galleries.get(db, "staff")).keys()


@pytest.mark.parametrize("step", ["fit", "features", "load"])
def test_a_run_under_way_is_cancelled_and_its_model_never_serves(admin, pause, step):
    staff = enroll_staff(admin)
    pause.after(step)
    run = staff.start_training(method="pca", rank=8)
    with pause:
        staff.convert()
    with pytest.raises(errors.CancelledError, match="converted"):
        staff.wait(run.id)
    assert staff.identify(draw_photo([0], 7)).candidates[0].subject == "Ada"
    assert [model.recipe.method for model in staff.models()] == ["auto"]


@pytest.mark.parametrize("views", [2, 12])
def test_the_gallery_serves_and_takes_writes_meanwhile(
    start, database, tmp_path, monkeypatch, views
):
    locate_faces, writes = conversion._Conversion.locate_faces, iter([True])

    def then_write(self):
        locate_faces(self)
        if next(writes, False):
            assert staff.identify(face("Ada")).subject == "Ada"
            staff.enroll("Tony", faces("Tony", views))
            staff.delete_subject("Grace")

    monkeypatch.setattr(conversion._Conversion, "locate_faces", then_write)
    with start() as client:
        staff = enroll_staff(client)
        assert staff.convert().samples == 20 + views
    assert all(sample.box for sample in stored_samples(tmp_path, "staff", database))


def test_a_conversion_that_is_cut_short_can_be_asked_for_again(client, monkeypatch):
    def fail(self, db):
        raise errors.StorageFullError("The disk is full.")

    staff = enroll_staff(client)
    before = staff.identify(face("Ada"))
    with monkeypatch.context() as patch:
        patch.setattr(conversion._Conversion, "finish", fail)
        with pytest.raises(errors.StorageFullError):
            staff.convert()
    assert staff.identify(face("Ada")) == before
    assert staff.convert().framing == "photo"


def test_a_conversion_is_made_and_logged_once(admin):
    def send():
        request = admin_pb2.ConvertGalleryRequest(gallery="staff", request_id="1")
        admin.admin.ConvertGallery(request, metadata=admin.metadata)

    staff = enroll_staff(admin, 2)
    send()
    version = staff.train().version
    send()
    assert staff.convert().model_version == version
    assert [event.action for event in admin.audit_log()].count("convert_gallery") == 1
    admin.delete_gallery("staff")
    enroll_staff(admin, 2)
    send()
    assert staff.info().framing == "cropped"


def test_a_backup_from_just_after_a_conversion_restores(admin):
    staff = enroll_staff(admin)
    staff.train()
    staff.convert()
    admin.backup(archive := io.BytesIO())
    before = staff.identify(draw_photo([0], 7)).candidates
    archive.seek(0)
    admin.restore(archive, replace=True)
    assert staff.identify(draw_photo([0], 7)).candidates == before


def test_what_is_not_a_gallery_of_cropped_faces_is_refused(client):
    with pytest.raises(errors.InvalidInputError, match="holds tensors"):
        enroll_vectors(client, range(2)).convert()
    with pytest.raises(errors.InvalidInputError, match="no framing yet"):
        client.create_gallery("empty").convert()
    stripes = client.gallery("stripes")
    stripes.enroll("wide", np.tile(np.uint8([0] * 8 + [255] * 8), (64, 4)), framing="cropped")
    with pytest.raises(errors.InvalidInputError, match="No face"):
        stripes.convert()
    assert stripes.info().framing == "cropped"


def test_the_async_client_converts(client):
    async def work():
        async with AsyncClient(client.address, key=client.key) as other:
            return await other.gallery("staff").convert()

    enroll_staff(client, 1)
    assert asyncio.run(work()).framing == "photo"
