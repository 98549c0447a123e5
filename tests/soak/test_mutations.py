import hashlib
import io
import random
import resource
import struct
import zlib
from contextlib import suppress

import grpc
import numpy as np
import psutil
import pytest
from PIL import Image

from facespace import errors
from facespace.v1 import media_pb2, recognition_pb2
from facespace_server.imaging.drawn import draw_photo
from tests.people import enroll_staff, enroll_vectors, face, nearest, vector

FORMATS = ["JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF"]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        # Headers are where a change does most.
        at = chance.randrange(min(len(data), chance.choice([64, 512, len(data)])))
        size = chance.choice([1, 1, 1, 2, 4])
        data[at : at + size] = chance.choice([chance.randbytes(size), b"\xff" * size, bytes(size)])
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


def encoded(pixels, kind):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def test_mutated_images_are_answered_or_refused(server, rounds):
    chance = random.Random(0)
    with server.client() as client:
        photos, photo = client.gallery("photos"), draw_photo([0], 0, size=(160, 120))
        photos.enroll("Ada", draw_photo([0], 1))
        for gallery, pixels, count in [
            (enroll_staff(client), face("Ada"), rounds(1_500, 20_000)),
            (photos, photo, rounds(200, 3_000)),
        ]:
            files = [encoded(pixels, kind) for kind in FORMATS]
            images = (mutated(chance.choice(files), chance) for _ in range(count))
            kinds = {type(item.error) for item in gallery.identify_many(images)}
            assert kinds <= {type(None), errors.InvalidInputError, errors.TooLargeError}
            assert len(kinds) > 1


def test_mutated_arrays_are_answered_or_refused(server, rounds):
    chance, statuses = random.Random(0), set()
    with server.client() as client:
        enroll_staff(client, 2)
        enroll_vectors(client, range(8))
        for number in range(rounds(1_500, 20_000)):
            gallery, shape = chance.choice([("staff", [24, 20]), ("vectors", [16])])
            if chance.random() < 0.4:
                shape = chance.choices([0, 1, 2, 3, 4, 16, 2**31], k=chance.randrange(5))
            dtype = chance.choice(["uint8", "int16", "bool", "float16", "float32", "float64"])
            size = np.prod(shape, dtype=object) * np.dtype(dtype).itemsize
            data = chance.randbytes(size if size < 1 << 20 else 8)
            if chance.random() < 0.1:
                dtype, data = chance.choice(["object", "", "U4", dtype]), data[1:]
            image = media_pb2.Image(array=media_pb2.Array(dtype=dtype, shape=shape, data=data))
            if chance.random() < 0.2:
                edges = chance.choices([-(2**31), -1, 0, 3, 20, 2**31 - 1], k=4)
                image.box.x, image.box.y, image.box.width, image.box.height = edges
            call = client.recognition.Identify
            request = recognition_pb2.IdentifyRequest(gallery=gallery, image=image)
            if number % 10 == 0:
                call = client.recognition.Enroll
                name = chance.choice([gallery, f"new {number}"])
                request = recognition_pb2.EnrollRequest(gallery=name, subject="x", images=[image])
            try:
                call(request, metadata=client.metadata, timeout=120)
                statuses.add("OK")
            except grpc.RpcError as error:
                statuses.add(error.code().name)
    assert statuses == {"OK", "INVALID_ARGUMENT"}


def test_mutated_archives_are_restored_or_refused_even_with_a_matching_checksum(server, rounds):
    chance, archive, refused = random.Random(0), io.BytesIO(), 0
    with server.client() as client:
        vectors = enroll_vectors(client, range(5), views=2)
        vectors.train(method="pca", rank=4)
        client.backup(archive)
        for _ in range(rounds(500, 10_000)):
            body = mutated(archive.getvalue()[:-32], chance)
            try:
                client.restore(io.BytesIO(body + hashlib.sha256(body).digest()), replace=True)
            except errors.InvalidInputError:
                refused += 1
            with suppress(errors.NotFoundError):
                assert vectors.identify(vector(0, 0)).candidates
                assert list(vectors.subjects())
        client.restore(io.BytesIO(archive.getvalue()), replace=True)
        assert nearest(vectors, vector(0, 9)) == "p0"
    assert refused


def test_an_image_that_declares_a_billion_pixels_is_refused_under_a_memory_cap(server):
    png = bytearray(encoded(face("Ada"), "PNG"))
    png[16:24] = struct.pack(">II", 40_000, 25_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with server.client() as client:
        staff = enroll_staff(client)
        staff.identify(face("Ada"))
        process = psutil.Process(server.process.pid)
        cap = process.memory_info().vms + (500 << 20)
        process.rlimit(resource.RLIMIT_AS, (cap, cap))
        with pytest.raises(errors.TooLargeError, match="120"):
            staff.identify(bytes(png))
