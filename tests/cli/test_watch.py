import csv
import io
import json
import os
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from facespace_server.cli.files.video import open_source, shown
from tests import videos
from tests.cameras import PASSWORD, Camera
from tests.cli.test_command import on_terminal
from tests.imaging.composites import as_jpeg
from tests.servers import FACESPACE, free_port, until
from tests.videos import drawn

ADA, GRACE, STRANGER = drawn(0), drawn(1), drawn(30)


@pytest.fixture
def staff(run, client):
    return videos.enroll_drawn(client, gallery="default")


@pytest.fixture
def door(staff):
    return videos.write(Path("door.mp4"), [ADA] * 15 + [STRANGER] * 15)


def test_a_file_gives_a_table_csv_or_json_lines(run, staff, door):
    staff.rename_subject("Ada", "=Ada\x1b")
    heading, *rows = (line.split() for line in run("watch", door).out.splitlines())
    assert heading == ["start", "end", "outcome", "subject"]
    assert [row[2:] for row in rows] == [["match", r"=Ada\x1b"], ["unknown", "-"]]
    assert rows[0][0] == "0:00:00.0"
    named, unknown = csv.DictReader(io.StringIO(run("watch", door, "--csv").out))
    assert (named["subject"], named["start"], unknown["subject"]) == (r"'=Ada\x1b", "0.0", "")
    arrival, visit, stranger = run("watch", door, "--json", "--arrivals").lines
    assert (arrival["id"], arrival["ended"], visit["subject"]) == (visit["id"], False, "=Ada\x1b")
    assert visit["start"] < visit["end"] < 1 <= stranger["start"] < stranger["end"] < 2


def test_the_source_in_the_variable_may_have_spaces(run, door, monkeypatch):
    assert "Give a source" in run("watch").err
    monkeypatch.setenv("FACESPACE_SOURCE", str(Path(door).rename("front door.mp4")))
    assert "Ada" in run("watch").out


def test_naming_the_copy_asks_for_it(run, door):
    assert run("watch", door, "-o", "copy.avi").code == 0
    assert len(list(videos.read("copy.avi"))) == 30


def test_a_terminal_shows_a_files_progress(door):
    code, seen = on_terminal("watch", door)
    assert (code, "Watching door.mp4" in seen, "Ada" in seen) == (0, True, True)


def test_the_annotated_copy_has_every_frame_and_a_colour_for_each_outcome(run, door):
    assert "annotated.mp4" in run("watch", door, "--annotate").err
    copy = [picture for _, picture in videos.read("annotated.mp4")]

    def has(picture, colour):
        return (np.abs(picture.astype(int) - colour).max(axis=2) < 25).sum() > 100

    green = (0x13, 0x73, 0x33)
    assert len(copy) == 30
    assert [has(each, green) for each in (ADA, copy[12], copy[29])] == [False, True, False]
    for target, words in (door, "replace the original"), ("copy.gif", "no known format"):
        done = run("watch", door, "--annotate", "-o", target)
        assert (done.code, words in done.err) == (1, True)


@pytest.mark.parametrize("name", ["12:30 Café.MP4", "no extension", "0", "%03d", "caf\udce9.mp4"])
def test_a_file_may_have_any_name(run, door, name):
    door.rename(name)
    assert [line["subject"] for line in run("watch", name, "--json").lines] == ["Ada", None]


def test_a_file_that_cannot_be_read_says_why(run, door):
    Path("empty.mp4").touch()
    Path("torn.mp4").write_bytes(door.read_bytes()[:2000])
    for name in "absent.mp4", "empty.mp4", "torn.mp4", ".":
        done = run("watch", name, "--json")
        assert (done.code, done.out, done.err.startswith(f"Error: {name} ")) == (1, "", True)
    whole = videos.write(Path("whole.avi"), [ADA] * 60, "MJPG").read_bytes()
    Path("half.avi").write_bytes(whole[: len(whole) // 3])
    done = run("watch", "half.avi", "--json")
    assert (done.code, done.lines[0]["subject"], "truncated" in done.err) == (3, "Ada", True)


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:hunter2@door:554/stream",
        "rtsp://admin:hun@ter2@door/stream",
        "rtsp://admin:hunter2/#x@door/stream",
        "http://door/video?user=admin&pwd=x@hunter2",
        "rtsp://door/user=admin_password=hunter2_channel=1",
        "rtsp:/admin:hunter2@door/stream",
        "admin:hunter2@door/stream",
        "door/video?pwd=hunter2",
    ],
)
def test_no_part_of_a_password_is_shown(source):
    assert "hun" not in shown(source)
    assert "ter2" not in shown(source)


def test_a_camera_that_refuses_or_is_absent_is_an_error_without_its_password(staff):
    with Camera([]) as camera:
        wrong, absent = (
            camera.url.replace("viewer", "x"),
            f"rtsp://a:{PASSWORD}@127.0.0.1:{free_port()}",
        )
        for arguments, code in ([wrong], 1), ([absent], 1), (["door.mp4", wrong], 2):
            done = subprocess.run([*FACESPACE, "watch", *arguments], capture_output=True, text=True)
            assert (done.returncode, done.stdout) == (code, "")
            assert PASSWORD not in done.stderr
            assert code == 2 or "There is no video from" in done.stderr


def test_a_slow_reader_of_a_camera_gets_the_newest_frame():
    shades = [as_jpeg(np.full((48, 64, 3), 4 * number, np.uint8)) for number in range(60)]
    with (
        Camera(shades) as camera,
        open_source(camera.url) as source,
        closing(source.frames()) as frames,
    ):
        pictures = (picture for _, picture in frames if picture is not None)
        first = int(next(pictures)[0, 0, 0])
        until(lambda: source._newest and (int(source._newest[1][0, 0, 0]) - first) % 240 > 20)
        assert int(next(pictures)[0, 0, 0]) != first + 4


@pytest.mark.long
def test_a_camera_reconnects_and_ctrl_c_prints_the_last_visit(staff):
    began = time.time()
    staff.keep_sightings(days=1)
    with Camera([as_jpeg(ADA)]) as camera:
        command = [*FACESPACE, "watch", "--json", "--arrivals"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            command, env=os.environ | {"FACESPACE_SOURCE": camera.url}, **pipes
        ) as process:
            try:
                lines = map(json.loads, process.stdout)
                assert next(lines)["subject"] == "Ada"
                camera.is_unplugged = True
                visit = next(lines)  # It ends although no frame comes.
                assert (visit["subject"], visit["ended"], visit["start"] > began) == (
                    "Ada",
                    True,
                    True,
                )
                camera.files, camera.is_unplugged = [as_jpeg(GRACE)], False
                assert next(lines)["subject"] == "Grace"
                process.send_signal(signal.SIGINT)
                assert [(line["subject"], line["ended"]) for line in lines] == [("Grace", True)]
                assert process.wait() == 0
                assert process.stderr.read().splitlines() == [
                    f"Lost http://{camera.host}. Reconnecting.",
                    "Reconnected.",
                ]
            finally:
                process.kill()
    assert {each.label for each in staff.sightings()} == {f"http://{camera.host}"}
