import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import Engine, event

from facespace import errors
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests.people import NAMES, enroll_staff, enroll_vectors, face, faces, nearest, vector


def test_each_outcome_is_an_answer_and_not_an_error(admin):
    staff = enroll_staff(admin)
    known = staff.identify(face("Grace"), top_k=3)
    assert [candidate.matched for candidate in known.candidates] == [True, False, False]
    assert known.subject == "Grace"
    assert known.candidates[0].distance <= known.threshold
    assert staff.identify(draw_face(500, 0)).outcome == "unknown"
    assert staff.identify(np.full((112, 92), 128, np.uint8)).outcome == "no_face"
    staff.enroll("Twin", face("Grace", 0))
    assert staff.identify(face("Grace", 0)).outcome == "ambiguous"


def test_verify_asks_about_one_person(admin):
    staff = enroll_staff(admin)
    assert staff.verify("Ada", face("Ada")).matched
    assert not staff.verify("Ada", face("Alan")).matched


def test_a_stricter_rate_tightens_the_threshold(client):
    staff = enroll_staff(client, 8)
    strict, loose = (staff.identify(face("Ada"), false_match_rate=rate) for rate in (0.001, 0.2))
    assert strict.threshold < loose.threshold


def test_a_sequence_passes_over_frames_with_no_face(client):
    frames = [face("Alan", 7), np.zeros((112, 92), np.uint8), face("Alan", 8)]
    assert enroll_staff(client).identify_sequence(frames).subject == "Alan"


def test_a_batch_gives_the_answers_of_single_calls(admin):
    staff = enroll_staff(admin)
    probes = [face("Ada"), np.zeros((112, 92), np.uint8), draw_face(500, 0), face("Alan")]
    *items, refused = staff.identify_many([*probes, b"junk"])
    singles = [staff.identify(probe) for probe in probes]
    assert [(i.faces[0].outcome, i.faces[0].subject) for i in items] == [
        (single.outcome, single.subject) for single in singles
    ]
    assert isinstance(refused.error, errors.InvalidInputError)


def test_every_face_of_a_group_photo_gets_an_answer_and_a_box(client):
    staff = client.gallery("staff")
    for person, name in enumerate(NAMES[:6]):
        staff.enroll(name, [draw_photo([person], view) for view in range(4)])
    found = staff.identify_faces(draw_photo([2, 0, 4], 9, size=(1280, 720)))
    found.sort(key=lambda result: result.box.x)
    assert [result.candidates[0].subject for result in found] == ["Alan", "Ada", "Barbara"]


def test_vectors_are_projected_and_reconstructed_by_the_same_calls(admin):
    vectors = enroll_vectors(admin, range(20))
    vectors.train(method="pca", rank=16)
    probe, basis = vector(3, 9), vectors.basis()
    assert np.allclose(vectors.project(probe), (probe - basis.mean) @ basis.bases[0], atol=1e-4)
    assert np.allclose(vectors.reconstruct(probe).array, probe, atol=1e-4)
    coarse = vectors.reconstruct(probe, rank=2)
    assert np.allclose(coarse.array + coarse.residual, probe, atol=1e-4)
    assert coarse.error == pytest.approx(np.linalg.norm(coarse.residual), rel=1e-4)
    for bad, cause in [(probe[:5], "shape"), (probe * np.nan, "NaN"), (probe * np.inf, "infinit")]:
        with pytest.raises(errors.InvalidInputError, match=cause):
            vectors.identify(bad)


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"method": "pca", "lda": True},
        {"method": "pca", "standardize": True, "class_means": True},
    ],
)
def test_a_wild_outlier_is_a_stranger_and_spoils_no_other_search(client, recipe):
    vectors, outlier = client.gallery("vectors"), 1e11 * vector(50, 0)
    for person in range(12):
        vectors.enroll(f"p{person}", [1e-7 * vector(person, view) for view in range(3)])
    vectors.train(**recipe)
    assert vectors.identify(outlier).outcome == "unknown"
    vectors.enroll("outlier", outlier)
    assert nearest(vectors, 1e-7 * vector(3, 9)) == "p3"
    if recipe.get("standardize"):  # In units of the gallery's tiny spread, it would overflow.
        with pytest.raises(errors.InvalidInputError, match="overflow"):
            vectors.reconstruct(outlier)
    else:
        assert np.isfinite(vectors.reconstruct(outlier).array).all()


def test_a_search_waits_until_no_outgrown_fixed_threshold_would_answer(client, pause):
    staff = enroll_staff(client, 2)
    staff.train()
    pause.after("fit")
    staff.enroll("Alan", faces("Alan"))
    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(staff.identify, face("Ada"))
        with pause:
            list(staff.enroll_many((f"p{n}", draw_face(n, 0)) for n in range(20, 40)))
    assert staff.model(search.result().model_version).report.subjects == 23


def test_identify_runs_no_sql_on_sqlite(client):
    staff = enroll_staff(client)
    staff.train()
    threads = []

    def note(*_):
        threads.append(threading.current_thread().name)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        staff.identify(face("Ada"))
        assert not any(name.startswith("call") for name in threads)
        staff.info()
        assert any(name.startswith("call") for name in threads)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
