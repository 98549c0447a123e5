"""Training runs. A running one is leased to a server, which proves it by its attempt number."""

import time
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, select

from facespace import RunState
from facespace.errors import FacespaceError, NotFoundError
from facespace_store.galleries import GalleryRow
from facespace_store.schema import galleries, runs
from facespace_store.store import Transaction

KEPT = 100
LEASE_SECONDS = 10


class Cause(StrEnum):
    """Why a run was started."""

    REQUESTED = "requested"
    ROLLBACK = "rollback"
    FIRST_USE = "first use"
    GROWTH = "growth"
    ERASURE = "erasure"
    CALIBRATION = "calibration"
    NETWORKS = "networks"


class RunRow(NamedTuple):
    gallery_id: int
    id: int
    state: str
    cause: str  # A `Cause`, or one that only a newer replica knows.
    plan: dict[str, Any]
    attempt: int
    lease_time: float
    stage: str
    progress: float
    model_version: int  # The model that it is preparing, or that it put in place.
    reason: str
    message: str
    create_time: float
    end_time: float | None
    writes: int = 0  # By its job, which thereby notices if the database has lost one.

    @property
    def asked_for(self) -> bool:
        """Whether a caller started it, rather than the server."""
        return self.cause in (Cause.REQUESTED, Cause.ROLLBACK)


def start(db: Transaction, gallery: GalleryRow, cause: Cause, plan: dict[str, Any]) -> RunRow:
    now = time.time()
    newest = latest(db, gallery, 1)
    run = RunRow(
        gallery.id,
        newest[0].id + 1 if newest else 1,
        RunState.RUNNING,
        cause,
        plan,
        attempt=1,
        lease_time=now + LEASE_SECONDS,
        stage="starting",
        progress=0,
        model_version=0,
        reason="",
        message="",
        create_time=now,
        end_time=None,
    )
    db.execute(runs.insert(), run._asdict())
    db.execute(runs.delete().where(runs.c.gallery_id == gallery.id, runs.c.id <= run.id - KEPT))
    return run


def latest(db: Transaction, gallery: GalleryRow, count: int = KEPT) -> list[RunRow]:
    query = runs.select().where(runs.c.gallery_id == gallery.id).order_by(runs.c.id.desc())
    return [RunRow(*row) for row in db.execute(query.limit(count))]


def under_way(db: Transaction, gallery: GalleryRow) -> RunRow | None:
    return next((run for run in latest(db, gallery, 1) if run.state == RunState.RUNNING), None)


def all_under_way(db: Transaction) -> list[tuple[str, RunRow]]:
    """Each running run, with its gallery's name."""
    query = select(galleries.c.name, runs).join(runs).where(runs.c.state == RunState.RUNNING.value)
    return [(name, RunRow(*row)) for name, *row in db.execute(query)]


def get(db: Transaction, gallery: GalleryRow, run_id: int) -> RunRow:
    query = runs.select().where(runs.c.gallery_id == gallery.id, runs.c.id == run_id)
    if (row := db.execute(query).first()) is None:
        raise NotFoundError(f"There is no run {run_id} in {gallery.name!r}. List the runs.")
    return RunRow(*row)


def renew(db: Transaction, run: RunRow, **columns: Any) -> bool:
    """Extend the lease and set `columns`. False if the run has ended, or is no longer ours."""
    values = {"lease_time": time.time() + LEASE_SECONDS} | columns
    return db.execute(runs.update().where(_held(run)).values(values)).rowcount == 1


def end(db: Transaction, run: RunRow, error: FacespaceError | None = None) -> bool:
    """Record success, or `error`. False if the run has ended or was taken over."""
    if error is None:
        return renew(
            db, run, state=RunState.SUCCEEDED, stage="done", progress=1, end_time=time.time()
        )
    state = RunState.CANCELLED if error.status == "CANCELLED" else RunState.FAILED
    return renew(
        db, run, state=state, reason=error.reason, message=str(error), end_time=time.time()
    )


def _held(run: RunRow) -> ColumnElement[bool]:
    return and_(
        runs.c.gallery_id == run.gallery_id,
        runs.c.id == run.id,
        runs.c.create_time == run.create_time,
        runs.c.attempt == run.attempt,
        runs.c.writes >= run.writes,
        runs.c.state == RunState.RUNNING.value,
    )
