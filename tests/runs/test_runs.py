import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from facespace import errors
from facespace.arrays import to_message
from facespace.v1.media_pb2 import Image
from facespace.v1.recognition_pb2 import IdentifyRequest
from facespace_server.api import admission
from facespace_server.runs import job, tasks
from facespace_server.runs.pruning import OLD_MODELS_KEPT
from facespace_server.runs.queue import RunQueue
from tests.pausing import load_sample
from tests.people import enroll_vectors, nearest, vector
from tests.servers import Server, until

PCA = {"method": "pca", "rank": 8}


@pytest.fixture
def vectors(start):
    with start(auto_retrain=False) as admin:
        yield enroll_vectors(admin, range(12))


def test_a_restart_serves_the_same_answers_without_retraining(start):
    with start() as admin:
        vectors = enroll_vectors(admin, range(12))
        vectors.train(**PCA)
        vectors.enroll("late", vector(50, 0), metadata={"floor": "2"})
        before = [vectors.identify(vector(person, 9)) for person in (0, 50, 99)]
    with start() as admin:
        vectors = admin.gallery("vectors")
        assert [vectors.identify(vector(person, 9)) for person in (0, 50, 99)] == before
        assert len(vectors.runs()) == 1


@pytest.mark.parametrize("step", ["fit", "features", "load"])
def test_changes_made_during_a_run_are_in_the_new_model(vectors, pause, step):
    vectors.train(**PCA)
    pause.after(step)
    run = vectors.start_training(method="pca", rank=10)
    with pause:
        vectors.enroll("late", vector(50, 0))
        vectors.merge_subjects("p1", "p2")
        assert vectors.identify(vector(50, 1)).model_version == 1
    assert vectors.wait(run.id).version == 2
    assert (nearest(vectors, vector(50, 1)), nearest(vectors, vector(1, 9))) == ("late", "p2")


@pytest.mark.parametrize("step", ["fit", "features", "load"])
def test_someone_deleted_during_a_run_leaves_no_trace_in_its_model(vectors, pause, step):
    pause.after(step)
    run = vectors.start_training(**PCA)
    with pause:
        vectors.delete_subject("p3")
    model = vectors.wait(run.id)
    assert (model.report.subjects, model.erasure_pending) == (11, False)
    assert [model.version] == [each.version for each in vectors.models()]
    assert nearest(vectors, vector(3, 0)) != "p3"


def test_steady_deletions_cannot_keep_a_model_out_for_ever(vectors, pause):
    pause.after("fit", times=3)
    run = vectors.start_training(**PCA)
    for person in range(3):
        with pause:
            vectors.delete_subject(f"p{person}")
    until(lambda: vectors.run(run.id).done)
    assert vectors.run(run.id).state == "succeeded"
    until(lambda: not vectors.info().erasure_pending)
    assert vectors.model().report.subjects == 9


def test_one_run_at_a_time_and_a_cancelled_one_changes_nothing(vectors, pause):
    vectors.train(**PCA)
    pause.after("features")
    run = vectors.start_training(**PCA)
    with pause:
        with pytest.raises(errors.NotReadyError, match=f"Run {run.id} is under way"):
            vectors.train()
        assert vectors.run(run.id).progress > 0
        assert vectors.cancel_run().state == "cancelled"
    with pytest.raises(errors.CancelledError):
        vectors.wait(run.id)
    assert [model.version for model in vectors.models()] == [1]
    assert vectors.train(**PCA).active


def test_a_failed_run_leaves_the_old_model_serving(vectors):
    vectors.train(**PCA)
    with pytest.raises(errors.InvalidInputError, match="500"):
        vectors.train(method="pca", rank=500)
    assert [run.state for run in vectors.runs()] == ["failed", "succeeded"]
    assert vectors.identify(vector(0, 9)).model_version == 1


def test_a_model_can_be_trained_without_going_live_and_activated_later(vectors):
    vectors.train(**PCA)
    spare = vectors.train(method="pca", rank=4, activate=False)
    assert not spare.active
    assert vectors.project(vector(0, 9)).shape == (8,)
    vectors.rollback(spare.version)
    assert vectors.project(vector(0, 9)).shape == (4,)
    assert not vectors.info().pinned


def test_a_rollback_includes_everyone_since_and_growth_does_not_undo_it(admin):
    vectors = enroll_vectors(admin, range(12))
    vectors.train(**PCA)
    vectors.train(method="pca", rank=4)
    vectors.enroll("late", vector(50, 0))
    assert vectors.rollback().version == 1
    assert nearest(vectors, vector(50, 1)) == "late"
    unpinned = enroll_vectors(admin, range(12), gallery="unpinned")
    unpinned.train(**PCA)
    for name in ("vectors", "unpinned"):
        enroll_vectors(admin, range(100, 200), gallery=name)
    until(lambda: unpinned.info().model_version == 2)
    assert (vectors.info().model_version, len(vectors.runs())) == (1, 3)
    vectors.train(**PCA)
    assert not vectors.info().pinned


def test_an_outgrown_model_is_refitted_with_its_own_recipe(admin):
    vectors = enroll_vectors(admin, range(12))
    first = vectors.train(**PCA, false_match_rate=0.005)
    enroll_vectors(admin, range(100, 200))
    until(lambda: vectors.model().report.subjects == 112)
    assert (vectors.model().recipe, vectors.runs()[0].cause) == (first.recipe, "growth")


def test_old_models_are_pruned(vectors):
    newest = [vectors.train(**PCA).version for _ in range(OLD_MODELS_KEPT + 3)][::-1]
    assert [model.version for model in vectors.models()] == newest[: OLD_MODELS_KEPT + 1]


def test_no_identify_fails_or_mixes_models_during_swaps(vectors):
    probe, done = vector(5, 9), threading.Event()

    def answer():
        result = vectors.identify(probe)
        return result.model_version, *(candidate.distance for candidate in result.candidates)

    def search():
        seen = set()
        while not done.is_set():
            seen.add(answer())
        return seen

    vectors.train(**PCA)
    expected = {answer()}
    with ThreadPoolExecutor(2) as threads:
        searches = [threads.submit(search) for _ in range(2)]
        for rank in (3, 12, 5):
            vectors.train(method="pca", rank=rank)
            expected.add(answer())
        done.set()
    assert all(search.result() <= expected for search in searches)


def test_a_large_gallery_trains_in_a_child_whose_death_fails_only_the_run(start):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(400))
        vectors.train(**PCA)
        others = set(psutil.Process().children())
        run = vectors.start_training(**PCA)
        [child] = until(lambda: set(psutil.Process().children()) - others)
        child.kill()
        with pytest.raises(errors.NotReadyError, match="killed"):
            vectors.wait(run.id)
        assert nearest(vectors, vector(7, 9)) == "p7"


def test_a_deletion_during_a_fit_in_a_child_makes_it_fit_again(start, monkeypatch):
    with start(auto_retrain=False) as admin:
        vectors = enroll_vectors(admin, range(400))
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # For `load_sample`.
        real, to_delete = job.run_in_child, ["p3"]

        def read_a_deleted_sample_first(task, handle, check):
            if to_delete:
                vectors.delete_subject(to_delete.pop())
                task = partial(load_sample, task.func.__self__, 10)
            real(task, handle, check)

        monkeypatch.setattr(job, "run_in_child", read_a_deleted_sample_first)
        model = vectors.train(**PCA)
        assert (model.report.subjects, model.erasure_pending) == (399, False)


def test_a_server_that_already_has_a_low_priority_can_train(tmp_path):
    # Only root may raise a priority again, so the child must never ask for a higher one.
    with Server(tmp_path / "data") as server, server.client() as client:
        process = psutil.Process(server.process.pid)
        for thread in process.threads():
            os.setpriority(os.PRIO_PROCESS, thread.id, 15)
        vectors = enroll_vectors(client, range(400))
        run = vectors.start_training(**PCA)
        [child] = until(process.children)
        until(lambda: child.nice() == 19)
        assert vectors.wait(run.id).active


def test_a_run_cut_short_by_a_kill_is_shown_as_failed(server):
    with server.client() as client:
        vectors = enroll_vectors(client, range(400))
        vectors.train(**PCA)
        run = vectors.start_training(**PCA)
        server.kill()
        server.start()
        assert vectors.run(run.id).state == "failed"
        assert vectors.identify(vector(7, 9)).model_version == 1


def test_searches_that_wait_for_a_first_training_hold_up_no_other_gallery(client, pause):
    ready = enroll_vectors(client, range(12), gallery="ready")
    ready.train(**PCA)
    untrained = enroll_vectors(client, range(12))
    pause.after("fit")
    with ThreadPoolExecutor(40) as threads:
        waiting = [threads.submit(nearest, untrained, vector(1, 9)) for _ in range(40)]
        with pause:
            assert all(nearest(ready, vector(2, view)) == "p2" for view in range(100))
            assert not any(each.done() for each in waiting)
    assert {each.result() for each in waiting} == {"p1"}
    assert len(untrained.runs()) == 1


def test_more_searches_than_may_wait_for_a_training_leave_room_for_other_calls(client, pause):
    untrained = enroll_vectors(client, range(12))
    request = IdentifyRequest(gallery="vectors", image=Image(array=to_message(vector(1, 9))))
    identify = partial(client.recognition.Identify.future, request, metadata=client.metadata)
    pause.after("fit")
    calls = [identify() for _ in range(admission.CALLS)]
    with pause:
        until(lambda: sum(call.done() for call in calls) == admission.CALLS // 2, seconds=30)
        assert untrained.info().run_id == 1
    assert {call.code().name for call in calls} == {"OK", "UNAVAILABLE"}


def test_a_search_does_not_fail_with_the_requested_run_that_it_waited_for(vectors, monkeypatch):
    joined, train, wait = threading.Event(), tasks.train, RunQueue.wait
    monkeypatch.setattr(tasks, "train", lambda *a, **k: joined.wait(60) and train(*a, **k))
    monkeypatch.setattr(RunQueue, "wait", lambda *args: joined.set() or wait(*args))
    vectors.start_training(method="pca", rank=500)
    assert nearest(vectors, vector(1, 9)) == "p1"
    assert [run.state for run in vectors.runs()] == ["succeeded", "failed"]
