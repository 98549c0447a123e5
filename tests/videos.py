"""Videos with known visits, for the tests and the published figures. Frames are (seconds, RGB)."""

import cv2
import numpy as np

from tests import datasets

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
