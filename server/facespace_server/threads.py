"""How many threads the linear algebra library (BLAS) may use.

Its threads wait for each other by spinning, thousands of times in one fit. When one of them has to
share its core with another process, every such wait lasts a time slice of the scheduler. So BLAS
gets one thread, unless the work is large and there are idle cores.
"""

from contextlib import AbstractContextManager

lazy from threadpoolctl import ThreadpoolController

from facespace_server.cores import idle_cores

# Work on fewer numbers, which is about 400 faces, gains too little from more threads.
_LARGE_WORK = 1 << 22


def thread_variables(threads: int) -> dict[str, str]:
    """The environment that limits a process's threads. The libraries read it as they load."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
    return dict.fromkeys(names, str(threads))


def blas_threads_for(values: int) -> AbstractContextManager[object]:
    """The threads for work on so many numbers, until the `with` block ends."""
    return limited_blas(idle_cores() if values >= _LARGE_WORK else 1)


def limited_blas(threads: int) -> AbstractContextManager[object]:
    """At most so many threads until the `with` block ends. A user's lower limit is kept."""
    import numpy  # noqa: F401  # Only a library that is loaded can be limited.

    libraries = ThreadpoolController().select(user_api="blas")
    above = [each["filepath"] for each in libraries.info() if each["num_threads"] > threads]
    limit: AbstractContextManager[object] = libraries.select(filepath=above).limit(limits=threads)
    return limit
