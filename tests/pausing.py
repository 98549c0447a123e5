import threading

import numpy as np

from facespace_server.galleries import snapshot, stored
from facespace_server.runs import tasks


def load_sample(work, sample_id, emit):
    """A task for a child process: what a fit does with a sample that it has counted."""
    stored.corpus_of(work.gallery, work.store.read).load(np.array([sample_id]))


class Pause:
    """Holds a small gallery's run at one step, so that a test can act in the middle of it."""

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        self._reached = threading.Semaphore(0)
        self._release = threading.Semaphore(0)

    def after(self, step, times=1):
        owner, name = {
            "fit": (tasks, "train"),
            "calibration": (tasks, "recalibrate"),
            "features": (tasks.Tasks, "describe"),
            "load": (snapshot, "load_under"),
        }[step]
        real, left = getattr(owner, name), iter(range(times))

        def held(*args, **kwargs):
            result = real(*args, **kwargs)
            if threading.current_thread().name == "run" and next(left, None) is not None:
                self._reached.release()
                assert self._release.acquire(timeout=60)
            return result

        self._monkeypatch.setattr(owner, name, held)

    def __enter__(self):
        assert self._reached.acquire(timeout=60)

    def __exit__(self, *_):
        self._release.release()
