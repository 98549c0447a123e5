import io
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from PIL import Image

from facespace import errors
from facespace_server.imaging.drawn import draw_face, draw_photo
from tests.people import enroll_staff, face
from tests.servers import peak_megabytes, until


def test_mixed_calls_leave_memory_where_it_was_after_warm_up(server, rounds):
    chance = random.Random(0)
    probes = [draw_face(person, 9) for person in range(12)]

    def call(staff):
        probe, kind = chance.choice(probes), chance.random()
        if kind < 0.7:
            staff.identify(probe)
        elif kind < 0.8:
            staff.verify("Ada", probe)
        elif kind < 0.87:
            with suppress(errors.InvalidInputError):
                staff.identify(b"junk")
        elif kind < 0.92:
            with suppress(errors.NotReadyError):
                staff.reconstruct(probe)
        elif kind < 0.97:
            list(staff.subjects())
        elif kind < 0.9995:
            staff.enroll("visitor", probe)
            staff.delete_subject("visitor")
        else:
            staff.train()

    def memory_after(calls):
        for _ in range(calls):
            call(staff)
        until(lambda: not staff.info().run_id)
        return psutil.Process(server.process.pid).memory_info().rss

    with server.client() as client:
        staff = enroll_staff(client)
        staff.train()
        warm = memory_after(rounds(2_000, 10_000))
        assert memory_after(rounds(4_000, 200_000)) < 1.1 * warm


def test_many_large_images_at_once_stay_within_bounded_memory(server, rounds):
    file = io.BytesIO()
    Image.fromarray(draw_photo([0], 9)).resize((9_000, 6_750)).save(file, "PNG", compress_level=1)
    with server.client(timeout=600) as client:
        staff = client.gallery("staff")
        staff.enroll("Ada", [draw_photo([0], 0), face("Ada")], framing="photo")
        callers = rounds(12, 64)
        with ThreadPoolExecutor(callers) as threads:
            assert all(r.box for r in threads.map(staff.identify, [file.getvalue()] * callers))
    assert peak_megabytes(server.process.pid) < 1_500  # Each picture decodes to 243 MB.
