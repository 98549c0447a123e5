import dataclasses
from datetime import UTC, datetime

import numpy as np
import pytest

import facespace
from facespace import InvalidInputError, NotFoundError, limits
from tests.people import NAMES, enroll_staff, enroll_vectors, face, vector


@pytest.fixture
def staff(client):
    return enroll_staff(client)


def test_a_match_names_its_subject_and_nothing_else_is_true(staff):
    staff.set_metadata("Ada", {"desk": "7"})
    result = staff.identify(face("Ada", 0), top_k=3)
    assert (result.subject, result.outcome, bool(result)) == ("Ada", "match", True)
    assert [candidate.matched for candidate in result.candidates] == [True, False, False]
    assert result.candidates[0].metadata == {"desk": "7"}
    assert result.candidates[0].distance <= result.threshold
    assert result.model_version == staff.model().version
    assert repr(result).startswith("<Identification match: subject='Ada'")
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.outcome = "unknown"

    blank = staff.identify(np.zeros((112, 92), np.uint8))
    assert (blank.subject, blank.outcome, bool(blank)) == (None, "no_face", False)
    assert staff.verify("Ada", face("Ada", 0))
    assert not staff.verify("Grace", face("Ada", 0))
    assert staff.identify_sequence(np.stack([face("Ada", 0), face("Ada", 1)])).subject == "Ada"


def test_a_model_is_trained_watched_and_read(staff):
    seen = []
    model = staff.train(method="bdpca", rank=(18, 4), metric="amd", p=0.125, progress=seen.append)
    assert seen[-1] == staff.run(seen[-1].id) == staff.runs()[0]
    assert seen[-1].state == "succeeded"
    assert str(model.recipe) == "bdpca rank=18x4 metric=amd p=0.125"
    assert model == staff.model()
    assert abs(datetime.now(UTC) - model.create_time).total_seconds() < 3600

    basis, probe = staff.basis(), face("Ada")
    features = basis.bases[0].T @ (probe - basis.mean) @ basis.bases[1]
    np.testing.assert_allclose(staff.project(probe), features, atol=0.05)
    rebuilt = staff.reconstruct(probe, rank=(9, 2))
    np.testing.assert_allclose(rebuilt.array + rebuilt.residual, probe, atol=0.01)
    assert (rebuilt.rank, rebuilt.image.size, rebuilt.image.mode) == ((9, 2), (92, 112), "L")
    assert staff.eigenfaces(count=3).width > 92


def test_a_model_can_be_held_back_and_rolled_back_to(staff):
    first = staff.train(method="pca", rank=5)
    second = staff.wait(staff.start_training(method="pca", rank=np.int64(6)).id)
    third = staff.train(method="pca", rank=7, activate=False)
    assert [(m.version, m.active) for m in staff.models()] == [
        (third.version, False),
        (second.version, True),
        (first.version, False),
    ]
    assert staff.rollback().version == first.version
    assert staff.rollback(third.version).chosen.rank == (7,)


def test_a_failed_run_raises_its_own_error(staff):
    with pytest.raises(InvalidInputError, match="500"):
        staff.train(method="pca", rank=500)
    assert isinstance(staff.runs()[0].error, InvalidInputError)


def test_subjects_and_samples_are_renamed_merged_and_erased(staff):
    assert [subject.name for subject in staff.subjects()] == NAMES[:6]
    assert staff.rename_subject("Ada", "Zoë").name == "Zoë"
    assert staff.merge_subjects("Grace", into="Zoë").samples == 8
    assert staff.set_metadata("Zoë", {}).metadata == staff.subject("Zoë").metadata == {}
    first = next(staff.samples("Zoë"))
    np.testing.assert_array_equal(staff.sample(first.id).pixels, face("Ada", 0))
    assert staff.delete_sample(first.id).samples == 1
    assert staff.delete_subject("Zoë").samples == 7
    with pytest.raises(NotFoundError, match="Zoë"):
        staff.subject("Zoë")


def test_an_audit_names_the_mislabelled_sample(client):
    vectors = enroll_vectors(client, range(8))
    done = vectors.enroll("p1", facespace.Picture(vector(2, 9), label="stray"))
    finding = vectors.audit()[0]
    assert {finding.subject, finding.other_subject} == {"p1", "p2"}
    assert (finding.sample_id, finding.label) == (done.samples[0].sample_id, "stray")


def test_a_listing_runs_past_its_first_page(client):
    count = limits.PAGE_SIZE + 5
    vectors = enroll_vectors(client, range(count), views=1)
    assert [subject.name for subject in vectors.subjects()] == [f"p{i}" for i in range(count)]
    assert len({sample.id for sample in vectors.samples()}) == count


def test_a_wrong_argument_is_named(client):
    gallery, row = client.gallery(), vector(0, 0)
    for call, why in [
        (lambda: gallery.identify(row, top_k=-1), "top_k cannot be -1"),
        (lambda: gallery.identify(row, top_k=2**40), "top_k cannot be"),
        (lambda: gallery.identify(row, top_k=2.5), "top_k cannot be 2.5"),
        (lambda: gallery.identify(row, false_match_rate="low"), "false_match_rate cannot be"),
        (lambda: gallery.enroll(7, row), "subject cannot be 7"),
        (lambda: gallery.enroll("\ud800", row), "valid Unicode"),
        (lambda: gallery.enroll("Ada", row, metadata={"age": 36}), "metadata cannot be"),
        (lambda: gallery.enroll("Ada", row, metadata=["a"]), "metadata cannot be"),
        (lambda: gallery.enroll("Ada", row, framing="square"), "photo, cropped, tensor"),
        (lambda: gallery.enroll_many(5), "iterable of"),
        (lambda: list(gallery.enroll_many(["ada.jpg"])), "iterable of"),
        (lambda: gallery.set_metadata("Ada", {1: "a"}), "cannot be"),
        (lambda: gallery.train(method="pca", rank="18x4"), "rank cannot be"),
        (lambda: gallery.train(method="pca", rank=0.5), "rank cannot be"),
        (lambda: gallery.train(color=True), "no option 'color'.*colour"),
        (lambda: gallery.sample(2**70), "sample_id cannot be"),
        (lambda: client.gallery(3).info(), "gallery cannot be 3"),
        (lambda: client.create_key("k", ["root"]), "no scope 'root'"),
        (lambda: client.create_key("k", None), "no scope None"),
    ]:
        with pytest.raises(InvalidInputError, match=why):
            call()
    assert client.galleries() == []
