"""Pictures as people have them, through the server and with no option."""

import numpy as np
import pytest

from facespace_server import embedded
from tests import datasets
from tests.imaging.pictures import badge, camera_frame


@pytest.fixture
def gallery(either, tmp_path):
    with embedded(tmp_path, networks=either.folder) as client:
        yield client.gallery()


@pytest.fixture
def people():
    return dict(list(datasets.people("lfw").items())[:8])


def nearest(gallery, images):
    """Each image's first candidate, or None where no face was found."""
    found = [gallery.identify(image).candidates for image in images]
    return [candidates[0].subject if candidates else None for candidates in found]


def count_right(answers, people):
    return sum(answer == name for answer, name in zip(answers, people, strict=True))


def test_people_enrolled_from_badges_are_found_in_camera_frames(gallery, people):
    badges = [(name, badge(files[0], rows=190)) for name, files in people.items()]
    assert not any(item.error for item in gallery.enroll_many(badges))
    assert gallery.info().framing == "photo"
    assert nearest(gallery, [camera_frame(files[0]) for files in people.values()]) == list(people)


def test_a_photo_is_recognised_whichever_way_up_it_and_its_sample_are(gallery, people, either):
    # The cascade turns a picture only for a clear face, which two of these are not.
    least = 8 if either.detector == "yunet" else 6
    frames = [camera_frame(files[0]) for files in people.values()]
    sideways = [(name, np.rot90(frame)) for name, frame in zip(people, frames, strict=True)]
    list(gallery.enroll_many(sideways))
    assert gallery.info().framing == "photo"
    for turns in range(4):
        answers = nearest(gallery, [np.rot90(frame, turns) for frame in frames])
        assert count_right(answers, people) >= least
