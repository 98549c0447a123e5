"""How many cores this process may use."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_STATISTICS = Path("/proc/stat")
_LOAD = Path("/proc/loadavg")
_WATCH_SECONDS = 0.05  # The statistics count in hundredths of a second.


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that the process may run on, or its CPU quota rounded up if that is less.

    `os.cpu_count()` counts the whole machine, even in a container that has a small part of it.
    `root` is the folder that holds `proc` and `sys`.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """The CPU quotas, in cores, of the process's control group and of the groups above it."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # Not Linux.
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers:  # cgroup v2
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):  # cgroup v1
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        path = Path(group.lstrip("/"))
        for level in (path, *path.parents):
            # A group with no quota has no such file, or has "max" (v2) or -1 (v1) in it.
            with suppress(OSError, ValueError):
                text = " ".join((mount / level / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period


def idle_cores() -> int:
    """How many of the usable cores other processes leave free, and at least one. It takes 50 ms."""
    usable = usable_cores()
    if usable == 1 or not _STATISTICS.exists():
        return usable
    allowed = os.sched_getaffinity(0)
    start, before = time.monotonic(), _work_of_others(allowed)
    time.sleep(_WATCH_SECONDS)
    busy = (_work_of_others(allowed) - before) / (time.monotonic() - start)
    return max(1, min(usable, round(len(allowed) - busy)))


def is_any_thread_waiting() -> bool:
    """Whether more threads want to run at this instant than there are cores. True if unknown."""
    try:
        runnable = int(_LOAD.read_bytes().split()[3].partition(b"/")[0])
    except OSError:  # Not Linux.
        return True
    return runnable > len(os.sched_getaffinity(0))


def _work_of_others(cores: set[int]) -> float:
    """The seconds for which these cores have worked, less this process's own."""
    names, ticks = {f"cpu{core}" for core in cores}, 0
    for name, *times in map(str.split, _STATISTICS.read_text().splitlines()):
        if name in names:
            ticks += sum(map(int, times[:3]))  # In user mode, at low priority, and in the kernel.
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
