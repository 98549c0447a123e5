import asyncio
import io
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from facespace import AsyncClient, errors
from facespace._messages.watching import WatchCall
from facespace._transport.watching import BlockingWatch
from facespace.v1.video_pb2 import WatchRequest
from facespace_server.api import admission
from tests.imaging.composites import as_jpeg
from tests.videos import Lazy, drawn, enroll_drawn, names, stays, timed

ADA, GRACE, NOBODY = drawn(0), drawn(1), drawn()


@pytest.fixture(params=["blocking", "asyncio"])
def watch_into(request):
    """Appends a watch's visits to a list, with each kind of client in turn."""

    async def with_asyncio(visits, client, frames, **options):
        async with AsyncClient(client.address, key=client.key) as other:
            async for visit in other.gallery("staff").watch(frames, **options):
                visits.append(visit)

    def watch_into(visits, client, frames, **options):
        if request.param == "asyncio":
            asyncio.run(with_asyncio(visits, client, frames, **options))
        else:
            visits.extend(client.gallery("staff").watch(frames, **options))
        return visits

    return watch_into


def test_a_visit_is_yielded_when_it_ends_and_not_when_the_frames_do(client, staff, watch_into):
    visits, yielded_by = [], {}

    def frames():
        for seconds, picture in stays((ADA, 1), (None, 4), (GRACE, 1)):
            yielded_by[int(seconds)] = names(visits)
            yield seconds, picture

    assert names(watch_into(visits, client, frames())) == ["Ada", "Grace"]
    assert (yielded_by[2], yielded_by[4]) == ([], ["Ada"])


def test_the_asyncio_client_takes_frames_from_an_async_generator(client, staff):
    async def frames():
        for frame in stays((ADA, 1)):
            yield frame

    async def watch():
        async with AsyncClient(client.address, key=client.key) as other:
            return [each async for each in other.gallery("staff").watch(frames(), arrivals=True)]

    assert [(v.subject, v.ended) for v in asyncio.run(watch())] == [("Ada", False), ("Ada", True)]


def test_a_frame_is_any_image_and_no_frames_are_no_visits(staff, tmp_path):
    Image.fromarray(ADA).save(tmp_path / "ada.png")
    kinds = [tmp_path / "ada.png", as_jpeg(ADA), io.BytesIO(as_jpeg(ADA)), Image.fromarray(ADA)]
    kinds += [ADA / 255, ADA[..., ::-1].copy()[..., ::-1]]
    seen = []
    [visit] = staff.watch(zip(np.arange(6) * 0.4, kinds, strict=True), on_faces=seen.extend)
    assert (visit.subject, visit.end, len(seen)) == ("Ada", 2, 6)
    assert list(staff.watch([])) == []


def test_a_frame_that_the_server_would_pass_over_is_not_even_read(staff):
    read = []
    frames = timed([Lazy(lambda picture: read.append(1) or picture, NOBODY)] * 60)
    assert list(staff.watch(frames)) == []
    assert len(read) == 12


def test_pixels_are_compressed_only_on_their_way_to_another_machine():
    def sent(address, picture):
        call = WatchCall(WatchRequest(), False, None, address)
        assert call.wants((0, picture))
        return call.request((0, picture)).image

    assert sent("127.0.0.1:1", ADA).array.data == ADA.tobytes()
    for picture in ADA, ADA[..., 0]:
        file = sent("faces.example.org:1", picture).encoded
        assert len(file) < picture.size / 3
        assert np.abs(np.asarray(Image.open(io.BytesIO(file)), int) - picture).mean() < 3


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ((0.1, ADA), "backwards"),
        ((math.nan, ADA), "cannot be nan"),
        (ADA, "pairs of"),
        ("x", "pairs"),
    ],
)
def test_a_bad_frame_is_an_error_after_the_visits_so_far(client, staff, watch_into, bad, words):
    visits = []
    with pytest.raises(errors.InvalidInputError, match=words):
        watch_into(visits, client, [*stays((ADA, 1)), bad])
    assert [(visit.subject, visit.ended) for visit in visits] == [("Ada", True)]


def test_an_error_of_the_frames_comes_through_after_the_visits_so_far(client, staff, watch_into):
    def frames():
        yield 0, ADA
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        watch_into(visits := [], client, frames())
    assert names(visits) == ["Ada"]


def test_a_few_unreadable_frames_are_skipped_and_many_are_an_error(staff, caplog):
    frames = stays((ADA, 1), (b"noise", 0.4), ("absent.jpg", 0.1), (ADA, 1))
    assert names(staff.watch(frames)) == ["Ada"]
    assert "not an image" in caplog.text
    assert "absent.jpg" in caplog.text
    for frames in stays((b"noise", 0.1)), stays((ADA, 1), (b"noise", 5), (ADA, 1)):
        with pytest.raises(errors.InvalidInputError, match="not an image"):
            list(staff.watch(frames))


def test_a_caller_who_stops_early_leaves_no_watch_behind(staff):
    for _ in range(admission.CAMERAS + 1):
        visits = staff.watch(timed([NOBODY] * 9), on_faces=lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            next(visits)
    visits = staff.watch(stays((ADA, 5)), arrivals=True)
    assert next(visits).subject == "Ada"
    visits.close()


def test_a_program_can_exit_in_the_middle_of_a_watch(client, staff, tmp_path):
    Image.fromarray(ADA).save(tmp_path / "ada.png")
    program = f"""
import facespace
staff = facespace.Client({client.address!r}, key={client.key!r}).gallery("staff")
visits = staff.watch(((n / 5, "ada.png") for n in range(99)), arrivals=True)
print(next(visits).subject)
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("Ada\n", "")


def test_a_stream_that_breaks_before_a_reply_loses_no_visit(staff, monkeypatch):
    real, broken = BlockingWatch._ask, set()

    def lose_each_reply_once(self, request):
        if self._call.watch_id and not request.end and request.number not in broken:
            broken.add(request.number)
            self._send(request)
            next(self._stream)
            self._stream.cancel()
        real(self, request)

    monkeypatch.setattr(BlockingWatch, "_ask", lose_each_reply_once)
    visits = list(staff.watch(stays((ADA, 1), (None, 4)), arrivals=True))
    assert broken
    assert [(v.subject, v.id) for v in visits] == [("Ada", visits[0].id)] * 2


@pytest.mark.long
def test_a_watch_goes_on_after_a_restart_and_every_arrival_gets_its_visit(server, watch_into):
    def frames():
        for seconds, picture in stays((ADA, 1), (GRACE, 1)):
            if seconds == 1:
                server.restart()
            yield seconds, picture

    with server.client() as client:
        enroll_drawn(client)
        visits = watch_into([], client, frames(), arrivals=True)
    assert names(visits) == ["Ada", "Ada", "Grace", "Grace"]
    assert (visits[1].id, visits[1].ended) == (visits[0].id, True)
