"""Videos with known visits, for the tests and the published figures. Frames are (seconds, RGB)."""

import zlib
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from facespace_server.imaging import decode
from facespace_server.imaging.drawn import draw_photo
from tests import datasets
from tests.imaging import composites
from tests.people import NAMES

FPS = 15


def read(path):
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        yield video.get(cv2.CAP_PROP_POS_MSEC) / 1000, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def write(path, pictures, codec="mp4v"):
    file = None
    for picture in pictures:
        size = picture.shape[1::-1]
        file = file or cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), FPS, size)
        file.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    file.release()
    return path


def timed(pictures, start=0):
    return ((start + number / FPS, picture) for number, picture in enumerate(pictures))


def clips():
    """Each of five people's files."""
    return datasets.people("video/clips")


def scene(name):
    return datasets.folder("video") / "scenes" / f"{name}.gif"


def enroll_from_clips(gallery, files_by_person, frames=5):
    for person, file in files_by_person.items():
        pictures = [picture for _, picture in read(file)]
        chosen = np.linspace(0, len(pictures) - 1, frames + 2).astype(int)[1:-1]
        list(gallery.enroll_many(((person, pictures[at]) for at in chosen), framing="photo"))
    return gallery


class Walk(NamedTuple):
    """Someone who walks up to the camera, and then stands there until `seconds` have passed."""

    who: str
    file: Path  # An LFW photo.
    seconds: float
    walking: float = 2  # seconds
    hidden: float = 0  # They are out of sight for this long, after every two seconds in view.


class Lazy:
    """A picture that is drawn only if it is sent, which most are not."""

    def __init__(self, draw, *arguments):
        self._draw, self._arguments = draw, arguments

    def __array__(self, dtype=None, copy=None):
        return self._draw(*self._arguments)


@lru_cache(maxsize=8)
def background(size, view=0):
    return composites.scenery(size, view)


@lru_cache(maxsize=16)
def _photo(file):
    return decode(file.read_bytes())


def place(frame, file, centre, width, tilt=0):
    """Blend in the head from an LFW photo. It may reach past the frame's edge."""
    scale = width / composites.LFW_FACE
    transform = cv2.getRotationMatrix2D(composites.LFW_CENTRE, tilt, scale)
    left, top = (max(0, int(at - 130 * scale)) for at in centre)
    behind = frame[top : int(centre[1] + 130 * scale), left : int(centre[0] + 130 * scale)]
    transform[:, 2] += np.subtract(centre, composites.LFW_CENTRE) - (left, top)
    photo = cv2.GaussianBlur(_photo(file), (0, 0), 0.4 / scale) if scale < 0.8 else _photo(file)
    head, opacity = (
        cv2.warpAffine(each, transform, behind.shape[1::-1]) for each in (photo, composites.HEAD)
    )
    behind[:] = cv2.blendLinear(head, behind, opacity, 1 - opacity)
    return behind


def picture(heads, size=(480, 360)):
    """A clean frame with each (file, centre, width), the last in front."""
    frame = background(size).copy()
    for head in heads:
        place(frame, *head)
    return frame


def walk_picture(walk, number, size):
    """The face grows from 30 to 100 pixels, and sways. Its blur differs from frame to frame."""
    seconds, random = number / FPS, np.random.default_rng([zlib.crc32(walk.who.encode()), number])
    frame = background(size).copy()
    if seconds % (2 + walk.hidden) < 2:
        near = min(seconds / walk.walking, 1)
        width = 1 / (1 / 30 + near * (1 / 100 - 1 / 30))
        x = size[0] / 2 + 100 * (near - 1) + 0.15 * width * np.sin(3 * seconds)
        y = size[1] / 2 + 0.05 * width * np.sin(11 * seconds)
        head = place(frame, walk.file, (x, y), width, 7 * np.sin(1.3 * seconds) + random.normal())
        shaken = cv2.blur(head, (int(random.integers(1, 6)), 1))
        blurred = cv2.GaussianBlur(shaken, (0, 0), random.uniform(0.3, 1.5))
        head[:] = cv2.convertScaleAbs(blurred, alpha=0.9 + 0.1 * np.sin(0.7 * seconds))
    return decode(simplejpeg.encode_jpeg(frame, quality=50, colorsubsampling="420"))


def procession(walks, size=(480, 360), pause=0.5):
    """The pictures of one video of these walks, and the time at which each begins."""
    pictures, starts = [], []
    for walk in walks:
        starts.append(len(pictures) / FPS)
        pictures += [Lazy(walk_picture, walk, n, size) for n in range(round(walk.seconds * FPS))]
        pictures += [background(size)] * round(pause * FPS)
    return pictures, starts


class Attendance(NamedTuple):
    """Shares of the walks, in percent."""

    named: float  # Given any name, at any time.
    right: float  # Given the right name, and no other.
    visits: float  # Reported for each walk, on average.
    wait: float  # The median seconds from coming into view to an arrival.


def attendance(gallery, walks):
    """A visit counts against every walk that it overlaps."""
    pictures, starts = procession(walks)
    names, visits, waits = [set() for _ in walks], 0, []
    for visit in gallery.watch(timed(pictures), arrivals=True):
        first, last = np.searchsorted(starts, [visit.start, visit.end], "right") - 1
        visits += visit.ended
        if not visit.ended:
            waits.append(visit.end - starts[first])
        for each in names[first : last + 1]:
            each |= {visit.subject} - {None}
    return Attendance(
        100 * np.mean([bool(each) for each in names]),
        100 * np.mean([each == {walk.who} for each, walk in zip(names, walks, strict=True)]),
        visits / len(walks),
        np.median(waits) if waits else np.nan,
    )


@cache
def drawn(*people, view=7):
    """A small frame of drawn people, who need no data set and no network. It may have nobody."""
    return draw_photo(people, view, (320, 240))


def enroll_drawn(client, count=3, gallery="staff"):
    staff = client.gallery(gallery)
    for person, name in enumerate(NAMES[:count]):
        staff.enroll(name, [drawn(person, view=view) for view in range(3)], framing="photo")
    return staff


def stays(*stretches):
    """The frames of each (picture, seconds) in turn."""
    return timed(picture for picture, seconds in stretches for _ in range(round(seconds * FPS)))


def names(visits):
    return [visit.subject for visit in visits]
