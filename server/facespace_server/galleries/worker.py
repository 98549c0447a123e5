"""Long computations in a process of their own, where they cannot hold up the server's threads.

The child never touches the database: it asks for what it needs through `Callback` arguments,
which run in the server. Pickles pass only between these two processes, over a private pipe.
"""

import io
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, ParamSpec, TypeVar, cast

from facespace.errors import FacespaceError, NotReadyError

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Callback(Generic[P, T]):
    """A function that runs in the server, wherever it is called from."""

    function: Callable[P, T]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.function(*args, **kwargs)


class Worker:
    """Computes in the caller's own thread."""

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)


@dataclass(frozen=True)
class _ChildWorker(Worker):
    pipe: Connection
    check: Callable[[], None]

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        request = _Request()
        request.dump(partial(function, *args, **kwargs))
        try:
            self.pipe.send_bytes(request.buffer.getbuffer())
            while True:
                while not self.pipe.poll(0.1):
                    self.check()
                match self.pipe.recv():
                    case "callback", number, values:
                        self._answer(request.callbacks[number], values)
                    case "result", result:
                        return cast(T, result)
                    case "error", error:
                        raise error
        except (EOFError, ConnectionError):
            raise NotReadyError(
                "The computing process was killed, most likely for want of memory. "
                "Free some, or ask for a lower rank."
            ) from None

    def _answer(self, callback: Callback[..., Any], values: tuple[Any, ...]) -> None:
        try:
            answer = callback(*values)
        except Exception:
            # Or the child would take the next request for the answer that it is waiting for.
            self.pipe.send([])
            raise
        self.pipe.send([answer])


@contextmanager
def child_worker(check: Callable[[], None] = lambda: None) -> Iterator[Worker]:
    """A worker in a new process. `check` is called while it computes, and may raise to stop it."""
    ours, theirs = Pipe()
    # Not multiprocessing: a running gRPC server cannot fork, and spawn reruns the user's script.
    command = [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({theirs.fileno()})"]
    threads = str(max((os.cpu_count() or 1) // 2, 1))
    with ours, theirs:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads),
            process_group=0,  # Ctrl-C is the server's to handle.
        )
        try:
            theirs.close()
            os.setpriority(os.PRIO_PROCESS, child.pid, 10)  # Yields to calls, but never starves.
            yield _ChildWorker(ours, check)
        finally:
            child.kill()
            child.wait()


class _Request(pickle.Pickler):
    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        self.callbacks: list[Callback[..., Any]] = []
        super().__init__(self.buffer, pickle.HIGHEST_PROTOCOL)

    def persistent_id(self, obj: Any) -> int | None:
        if not isinstance(obj, Callback):
            return None
        self.callbacks.append(obj)
        return len(self.callbacks) - 1


class _Abandoned(BaseException):
    """Unwinds the child's computation after a callback has raised in the server."""


def serve(descriptor: int) -> None:
    """The child's side. It ends when the server does."""
    pipe = Connection(descriptor)

    def call_back(number: int, *values: Any) -> Any:
        pipe.send(("callback", number, values))
        if not (answers := pipe.recv()):
            raise _Abandoned
        return answers[0]

    class Request(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return partial(call_back, number)

    with suppress(EOFError, ConnectionError):
        while request := pipe.recv_bytes():
            try:
                pipe.send(("result", Request(io.BytesIO(request)).load()()))
            except _Abandoned:
                continue
            except FacespaceError as error:
                pipe.send(("error", error))
            except Exception:
                pipe.send(("error", RuntimeError(traceback.format_exc())))
