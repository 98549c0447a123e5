"""People to enrol: drawn faces, and vectors for the tests that need many and quickly."""

import cv2
import numpy as np

from facespace_server.imaging.drawn import draw_face

NAMES = ["Ada", "Grace", "Alan", "Edsger", "Barbara", "Donald", "Frances", "Tony"]


def face(name, view=9):
    """One of `NAMES`, by default in a view that `enroll_staff` leaves out."""
    return draw_face(NAMES.index(name), view)


def faces(name, views=4):
    return [face(name, view) for view in range(views)]


def blurred(pixels):
    """A picture in which a face can still be found, but not told from another."""
    return cv2.GaussianBlur(pixels, (0, 0), max(pixels.shape) / 30 if pixels.ndim == 2 else 9)


def enroll_staff(client, count=6, gallery="staff"):
    staff = client.gallery(gallery)
    for name in NAMES[:count]:
        staff.enroll(name, faces(name), framing="cropped")
    return staff


def vector(person, view, width=16):
    """A point near the person's own, which is far from everyone else's."""
    centre = np.random.default_rng(person).normal(size=width)
    noise = np.random.default_rng([person, view, 1]).normal(size=width)
    return (centre + 0.02 * noise).astype(np.float32)


def enroll_vectors(client, people, views=3, gallery="vectors"):
    """Enrol `people`, who are numbers, as "p0", "p1" and so on."""
    vectors = client.gallery(gallery)
    items = ((f"p{person}", vector(person, view)) for person in people for view in range(views))
    assert all(item.sample for item in vectors.enroll_many(items))
    return vectors


def nearest(gallery, probe):
    return gallery.identify(probe).candidates[0].subject
