import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import facespace_server
from facespace_server import threads
from facespace_server.cores import idle_cores
from facespace_server.threads import blas_threads_for

SMALL, LARGE = 1_000, 1 << 30


def numpy_threads():
    return next(each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"])


@pytest.fixture(autouse=True)
def three_threads():
    with threadpool_limits(3, "blas"):
        yield


@pytest.mark.parametrize(
    ("values", "idle", "expected"), [(SMALL, 8, 1), (LARGE, 1, 1), (LARGE, 2, 2), (LARGE, 8, 3)]
)
def test_only_large_work_gets_idle_cores_and_never_more_than_the_user_allows(
    monkeypatch, values, idle, expected
):
    monkeypatch.setattr(threads, "idle_cores", lambda: idle)
    with blas_threads_for(values):
        assert numpy_threads() == expected
    assert numpy_threads() == 3


def test_an_embedded_server_uses_one_thread_and_gives_the_others_back(tmp_path):
    environment = dict(os.environ)
    with facespace_server.embedded(tmp_path):
        assert numpy_threads() == 1
    assert numpy_threads() == 3
    assert os.environ == environment


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's statistics of each core")
def test_cores_that_other_processes_keep_busy_are_not_idle():
    with ExitStack() as stack:
        allowed = os.sched_getaffinity(0)
        stack.callback(os.sched_setaffinity, 0, allowed)
        cores = sorted(allowed)[:2]
        os.sched_setaffinity(0, cores)
        for core in cores:
            busy = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(busy.kill)
            os.sched_setaffinity(busy.pid, [core])
        assert idle_cores() == 1
