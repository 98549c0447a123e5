import os
import random
import re
import subprocess
import sys
from contextlib import closing

import pytest

from facespace_store import galleries, open_store, pages, sqlite, subjects
from facespace_store.subjects import SubjectRow

OUTSIDER = """
import sqlite3, sys
sqlite3.connect(sys.argv[1], timeout=0.05, isolation_level=None).executescript(sys.argv[2])
"""


def from_outside(directory, script):
    """Whether another program could run these statements."""
    command = [sys.executable, "-c", OUTSIDER, directory / sqlite.FILE_NAME, script]
    return subprocess.run(command, capture_output=True).returncode == 0


def names_left_behind(directory, before_erasing=lambda: None):
    """Add names in an order that rebalances many pages, erase half, and look for those."""
    chance = random.Random(0)
    with closing(open_store(directory)) as store:
        with store.write() as db:
            longest = db.exec_driver_sql("PRAGMA page_size").scalar() // 9
            names = (f"name:{chance.getrandbits(48):012x}" for _ in range(2000))
            people = [
                SubjectRow(id_, name + " " * chance.randrange(longest), "{}")
                for id_, name in enumerate(names, 1)
            ]
            chance.shuffle(people)
            gallery = galleries.create(db, "staff", None, ())
            subjects.add(db, gallery, people)
        before_erasing()
        with store.erase() as db:
            for person in people[::2]:
                subjects.delete(db, gallery, person.id)
        assert store.scrubbed or store.scrub()
        with store.read() as db:
            assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            assert subjects.names(db, gallery) == {each.id: each.name for each in people[1::2]}
    found = re.findall(rb"name:\w{12}", (directory / sqlite.FILE_NAME).read_bytes())
    return {person.name.strip().encode() for person in people[::2]} & set(found)


@pytest.fixture(params=["", "auto_vacuum = FULL", "auto_vacuum = INCREMENTAL", "page_size = 65536"])
def directory(request, tmp_path):
    """A store as the server makes it, or as its owner may have rebuilt it."""
    open_store(tmp_path).close()
    if request.param:
        script = f"PRAGMA journal_mode = DELETE; PRAGMA {request.param}; VACUUM;"
        assert from_outside(tmp_path, script)
    return tmp_path


def test_rebalancing_leaves_no_copy_of_a_deleted_row(directory):
    assert names_left_behind(directory) == set()


def test_without_the_wipe_it_would(directory, monkeypatch):
    monkeypatch.setattr(sqlite, "wipe_gaps", lambda *_: None)
    assert names_left_behind(directory)


def test_another_program_s_checkpoint_hides_no_page_from_the_wipe(tmp_path, monkeypatch):
    wiped = set()
    monkeypatch.setattr(sqlite, "wipe_gaps", lambda _, numbers: wiped.update(numbers))
    with closing(open_store(tmp_path)) as store:
        with store.write() as db:
            galleries.create(db, "staff", None, ())
        written = pages.logged_pages(tmp_path / f"{sqlite.FILE_NAME}-wal")
        wiped.clear()
        assert from_outside(tmp_path, "PRAGMA wal_checkpoint(TRUNCATE)")
        assert store.scrub()
        assert wiped >= written != set()


def test_no_other_program_can_write_between_the_wipe_s_read_and_its_write(tmp_path, monkeypatch):
    attempts, pwrite = [], os.pwrite

    def after_a_vacuum(*args):
        if not attempts:
            attempts.append(from_outside(tmp_path, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"))
        return pwrite(*args)

    def intercept():
        monkeypatch.setattr(pages.os, "pwrite", after_a_vacuum)

    assert names_left_behind(tmp_path, intercept) == set()
    assert attempts == [False]


def test_a_vacuum_just_before_the_wipe_only_postpones_it(tmp_path, monkeypatch):
    attempts, wipe = [], sqlite.SqliteStore._wipe

    def after_a_vacuum(*args):
        if not attempts:
            attempts.append(from_outside(tmp_path, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"))
        return wipe(*args)

    def intercept():
        monkeypatch.setattr(sqlite.SqliteStore, "_wipe", after_a_vacuum)

    assert names_left_behind(tmp_path, intercept) == set()
    assert attempts == [True]
