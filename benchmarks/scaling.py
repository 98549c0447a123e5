"""Every other call and command, on 2,000 faces beside 200. None may grow faster than its job."""

import io
import itertools
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.faces import lfw_faces
from benchmarks.measure import Row, race, seconds
from benchmarks.serving import fill, serving
from facespace import Client
from tests.servers import FACESPACE, Server

SAME, LINEAR = 0.4, 0.08  # The least ratio for a job that is the same size, or ten times the size.


def operations(server: Server, client: Client, count: int) -> dict[str, tuple[Callable, float]]:
    files = lfw_faces(count + 5)
    enrolled, newcomer = files[:-5], [file for _, file in files[-5:]]
    gallery, (someone, probe) = client.gallery(f"{count} faces"), files[0]
    fill(gallery, enrolled, "cropped")
    gallery.train()
    gallery.train()
    folder = server.data.with_name(gallery.name)
    for number, (name, file) in enumerate(enrolled):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / f"{number}.png").write_bytes(file)
    archive, notes, versions = io.BytesIO(), itertools.count(), itertools.cycle([1, 2])
    client.backup(archive, gallery=gallery.name)
    environment = os.environ | {
        "FACESPACE_DATA": str(server.data),
        "FACESPACE_GALLERY": gallery.name,
    }

    def command(*words: str | Path) -> Callable[[], object]:
        line = [*FACESPACE, *words]
        return lambda: subprocess.run(line, env=environment, check=True, capture_output=True)

    def come_and_go() -> None:
        gallery.enroll("newcomer", newcomer)
        gallery.delete_subject("newcomer")

    def restore() -> None:
        client.restore(io.BytesIO(archive.getvalue()), replace=True)

    return {
        "Enroll five faces and delete them": (come_and_go, SAME),
        "Verify": (lambda: gallery.verify(someone, probe), SAME),
        "IdentifySequence of five": (lambda: gallery.identify_sequence(newcomer), LINEAR),
        "BulkIdentify of 200": (lambda: list(gallery.identify_many([probe] * 200)), LINEAR),
        "Reconstruct": (lambda: gallery.reconstruct(probe), SAME),
        "Project": (lambda: gallery.project(probe), SAME),
        "UpdateSubject": (lambda: gallery.set_metadata(someone, {"n": str(next(notes))}), SAME),
        "List every subject": (lambda: list(gallery.subjects()), LINEAR),
        "List every sample": (lambda: list(gallery.samples()), LINEAR),
        "ListModels": (gallery.models, SAME),
        "GetBasis": (gallery.basis, LINEAR),
        "AuditGallery": (gallery.audit, LINEAR),
        "Roll back": (lambda: gallery.rollback(next(versions)), LINEAR),
        "Backup": (lambda: client.backup(io.BytesIO(), gallery=gallery.name), LINEAR),
        "Restore": (restore, LINEAR),
        "RenderReport": (gallery.report, LINEAR),
        "`facespace --help`": (command("--help"), SAME),
        "`facespace status`": (command("status"), SAME),
        "`facespace identify FILE`": (command("identify", folder / someone / "0.png"), SAME),
        "`facespace identify FOLDER`": (command("identify", folder, "--json"), LINEAR),
        "`facespace enroll FOLDER`, again": (command("enroll", folder), LINEAR),
        "`facespace evaluate FOLDER`": (command("evaluate", folder), LINEAR),
    }


def run() -> Iterator[Row]:
    with serving() as (server, client):
        usual, tenfold = (operations(server, client, count) for count in (200, 2_000))
        for what, (small, target) in usual.items():
            if "evaluate" in what or "Report" in what:
                # Each starts a process, and takes seconds: there is nothing to warm up.
                large, little = seconds(tenfold[what][0]), seconds(small)
            else:
                large, little = race(tenfold[what][0], small, rounds=5)
            yield Row(f"{what}, 2,000 faces", large, "the same on 200", little, target)
