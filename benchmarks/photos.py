"""Photos through the SDK with networks on, beside dlib and beside a plain decode."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import Row, race
from benchmarks.peers import Dlib
from benchmarks.serving import serving
from tests import datasets, protocols


def phone_photo(face: Path) -> bytes:
    """A 12-megapixel JPEG of about a phone's size, with sensor noise."""
    picture = Image.open(face).resize((4000, 4000), Image.Resampling.BICUBIC)
    noise = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1))
    pixels = (np.asarray(picture)[500:3500] + noise).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return file.getvalue()


def run() -> Iterator[Row]:
    dlib = Dlib()
    enrolled, probes = datasets.split("lfw")
    files = [each[0] for each in probes.values()][:40]
    pictures = [np.array(Image.open(file)) for file in files]
    with serving("--networks", datasets.folder("networks")) as (_, client):
        gallery = protocols.enrolled(client, "lfw", enrolled)
        ours, theirs = race(
            lambda: list(map(gallery.identify, files)),
            lambda: list(map(dlib.embed, pictures)),
            rounds=5,
        )
        count = len(files)
        yield Row("Identify an LFW photo", ours / count, "dlib, in process", theirs / count, 5)

        photo = phone_photo(files[0])
        assert gallery.identify(photo).subject == files[0].parent.name
        ours, theirs = race(
            lambda: gallery.identify(photo), lambda: Image.open(io.BytesIO(photo)).load(), rounds=21
        )
        what = f"Identify a 12-megapixel JPEG of {len(photo) / 1e6:.1f} MB"
        yield Row(what, ours, "Pillow's decoding of it", theirs, 1)
