import os

import pytest

from facespace_server.cores import is_any_thread_waiting, usable_cores

V1 = "5:memory:/other\n2:cpu,cpuacct:/docker/abc\n0::/\n"
V2 = "0::/pods/abc\n"


def v1(quota, folder="cpu"):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        (V2, {}, 8),
        (V2, {"pods/abc/cpu.max": "max 100000"}, 8),
        (V2, {"pods/abc/cpu.max": "250000 100000"}, 3),
        (V2, {"pods/abc/cpu.max": "10000 100000"}, 1),
        (V2, {"pods/abc/cpu.max": "6400000 100000"}, 8),
        (V2, {"pods/abc/cpu.max": "400000 100000", "pods/cpu.max": "100000 50000"}, 2),
        (V2, {"pods/neighbour/cpu.max": "100000 100000"}, 8),
        ("0::/\n", {"cpu.max": "200000 100000"}, 2),
        (V1, v1("-1"), 8),
        (V1, v1("300000"), 3),
        (V1, v1("-1") | v1("200000", "cpu/docker/abc"), 2),
    ],
)
def test_the_least_quota_limits_the_cores(tmp_path, eight_cores, membership, files, cores):
    files = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_a_system_without_control_groups_uses_every_allowed_core(tmp_path, eight_cores):
    assert usable_cores(tmp_path) == 8


@pytest.mark.parametrize(("runnable", "waiting"), [(1, False), (8, False), (9, True), (None, True)])
def test_a_thread_waits_if_more_are_runnable_than_there_are_cores(
    tmp_path, eight_cores, monkeypatch, runnable, waiting
):
    monkeypatch.setattr("facespace_server.cores._LOAD", tmp_path / "loadavg")
    if runnable:
        (tmp_path / "loadavg").write_text(f"0.20 0.18 0.12 {runnable}/80 11206\n")
    assert is_any_thread_waiting() is waiting
