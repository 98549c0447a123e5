"""Running a task in a child process, where it cannot hold up the server's threads.

The child is sent one task. It reads the database itself and sends events back, and gets no answers.
Only the server writes.
"""

import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from facespace.errors import FacespaceError, NotReadyError
from facespace_server.cores import idle_cores, usable_cores
from facespace_server.threads import thread_variables

type Task[T] = Callable[[Callable[[T], None]], None]
"""A computation that passes its results to the function that it is given."""

_NICENESS = 10  # Yields to calls, but never starves.


def run_in_child[T](task: Task[T], handle: Callable[[T], None], check: Callable[[], None]) -> None:
    """Like `task(handle)`. `check` is called while the child computes, and may raise to stop it."""
    ours, theirs = Pipe()
    # Not multiprocessing: a running gRPC server cannot fork, and spawn reruns the user's script.
    program = f"from {__name__} import child_main; child_main({theirs.fileno()})"
    for_child = usable_cores() // 2  # The other half is for calls.
    threads = min(for_child, idle_cores()) if for_child > 1 else 1
    with ours, theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | thread_variables(threads),
            process_group=0,  # Ctrl-C is the server's to handle.
        )
        try:
            theirs.close()
            ours.send(task)
            while (event := _next_event(ours, check)) is not None:
                if isinstance(event, Exception):
                    raise event
                handle(event)  # type: ignore[arg-type]
        except EOFError, ConnectionError:
            raise NotReadyError(
                "The computing process was killed, most likely because memory ran out. "
                "Free some, or ask for a lower rank."
            ) from None
        finally:
            child.kill()
            child.wait()


def child_main(descriptor: int) -> None:
    """Send the task's events, and then None or its error."""
    os.nice(_NICENESS)
    pipe = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        try:
            task = pipe.recv()
            threading.Thread(target=_exit_with_server, args=(pipe,), daemon=True).start()
            task(pipe.send)
            pipe.send(None)
        except FacespaceError as error:
            pipe.send(error)
        except Exception:
            pipe.send(RuntimeError(traceback.format_exc()))


def _next_event(pipe: Connection, check: Callable[[], None]) -> object:
    while not pipe.poll(0.1):
        check()
    return pipe.recv()


def _exit_with_server(pipe: Connection) -> None:
    pipe.poll(None)  # The server sends nothing more, so this ends only when its end closes.
    os._exit(1)
