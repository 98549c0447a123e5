"""A small office of drawn people, as photo files, for the tests of the console."""

import io
from functools import cache

from PIL import Image

from facespace_server.imaging.drawn import draw_photo
from tests.people import NAMES

STRANGERS = (20, 21, 22)


@cache
def photo(*people, view=7):
    """A JPEG of these people: names, or a stranger's number."""
    numbers = [NAMES.index(each) if each in NAMES else each for each in people]
    return jpeg(draw_photo(numbers, view, (320 * len(numbers), 360)))


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=92)
    return file.getvalue()


def upload(name, content):
    """A file, as Playwright takes it."""
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


def enroll_office(client):
    staff = client.gallery("staff")
    items = ((name, photo(name, view=view)) for name in NAMES for view in range(3))
    assert all(item.sample for item in staff.enroll_many(items, framing="photo"))
    staff.train()
    return staff


def record_a_day(staff):
    """Ada comes twice and Grace once. The strangers come four, three and two times."""
    staff.keep_sightings(days=7)
    visits = [("Ada", 2), ("Grace", 1), *zip(STRANGERS, (4, 3, 2), strict=True)]
    for person, times in visits:
        for view in range(times):
            staff.identify(photo(person, view=4 + view), label="Front door")
