"""The grid of galleries on which the false match rate is checked: with no server.

It runs the product's own pipeline. Each picture is captured and described only once.
"""

import io
import random
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from facespace import Outcome
from facespace.errors import NoFaceError
from facespace_server.imaging import Framing, Layout, Networks, Source, capture, decode
from facespace_server.imaging.alignment import embed
from facespace_server.imaging.framing import PHOTO
from facespace_server.recognition.corpus import Corpus
from facespace_server.recognition.recipe import CheckedRecipe
from facespace_server.recognition.recogniser import Recogniser
from facespace_server.recognition.training import train
from tests import datasets

SIZES = (1, 2, 4, 6, 12, 30, 150, 400, 1600)
DRAWS = {1: 30, 2: 30, 4: 30, 6: 30, 12: 12, 30: 8, 150: 4, 400: 2, 1600: 1}
MOST_PROBES = 1000
LAYOUTS = {
    "lfw": PHOTO,
    "georgia_tech": PHOTO,
    "lfw, cropped": Layout(Framing.CROPPED, (130, 106)),
    "orl": Layout(Framing.CROPPED, (112, 92)),
    "yaleb": Layout(Framing.CROPPED, (192, 168)),
}
_LFW_FACE = np.s_[65:195, 72:178]
_LFW_BOX = (78, 66, 94, 122)


class Draw(NamedTuple):
    """Lists of (person, picture)."""

    enrolled: list
    known: list
    strangers: list


class Result(NamedTuple):
    """Shares of one gallery's probes, in percent."""

    strangers: float  # Given any name.
    known: float  # Given the right name.
    misnamed: float  # Known faces that were given a wrong name.
    reported: object  # The model's own `false_match`.

    @property
    def is_as_reported(self):
        return self.reported.low <= self.strangers / 100 <= self.reported.high


@cache
def networks(present):
    return Networks(datasets.folder("networks") if present else None)


@cache
def files(name):
    """Each person's files. "lfw" is all three sets of it."""
    if not name.startswith("lfw"):
        return datasets.people(name)
    strangers = {file.stem: [file] for file in sorted(datasets.folder("lfw_strangers").iterdir())}
    return datasets.people("lfw") | datasets.people("lfw_wide") | strangers


@cache
def sample_of(name, with_networks, file):
    """None if no face is found."""
    data = decode(file.read_bytes())[_LFW_FACE] if name == "lfw, cropped" else file.read_bytes()
    try:
        return capture(Source(data), LAYOUTS[name], networks(with_networks), enrolling=False).sample
    except NoFaceError:
        return None


def samples_of(name, with_networks, pictures):
    """The (person, sample) of each (person, file) that shows a face."""
    with ThreadPoolExecutor(2) as threads:
        found = threads.map(lambda each: sample_of(name, with_networks, each[1]), pictures)
        return [(who, each) for (who, _), each in zip(pictures, found, strict=True) if each]


def captured(name, with_networks, draw):
    return Draw(*(samples_of(name, with_networks, pictures) for pictures in draw))


def corpus_of(layout, enrolled):
    """A person's subject id is their place in `people_of(enrolled)`."""
    ids = {who: number for number, who in enumerate(people_of(enrolled))}
    owners = np.array([ids[who] for who, _ in enrolled])
    return Corpus(layout, np.arange(len(owners)), owners, lambda at: [enrolled[n][1] for n in at])


def people_of(enrolled):
    return list(dict.fromkeys(who for who, _ in enrolled))


def served(name, with_networks, enrolled, model=None):
    """A recogniser of the enrolled samples: under `model`, or else trained with the defaults."""
    corpus = corpus_of(LAYOUTS[name], enrolled)
    model = model or train(corpus, CheckedRecipe(), networks(with_networks))
    return Recogniser.of(model, corpus, networks(with_networks))


def names(recogniser, enrolled, probes, rate=None):
    """The name that each (person, sample) is given, or None."""
    people = people_of(enrolled)
    decisions = recogniser.identify([sample for _, sample in probes], 1, rate)
    return [people[d.hits[0].subject_id] if d.outcome is Outcome.MATCH else None for d in decisions]


def tried(recogniser, draw, rate=None):
    """The result of a draw of samples."""
    strangers = names(recogniser, draw.enrolled, draw.strangers, rate)
    known = list(zip(names(recogniser, draw.enrolled, draw.known, rate), draw.known, strict=True))
    return Result(
        percent([name is not None for name in strangers]),
        percent([name == who for name, (who, _) in known]),
        percent([name not in (who, None) for name, (who, _) in known]),
        recogniser.model.report.false_match,
    )


def percent(truths):
    return 100 * float(np.mean(truths))


def cell(name, with_networks, size, photos, count=None, people=None):
    """The captured draws of one cell of the grid, each with its result."""
    for draw in draws(people or reported_people(name, size, photos), size, photos, count):
        draw = captured(name, with_networks, draw)
        if draw.enrolled and draw.known:
            yield draw, tried(served(name, with_networks, draw.enrolled), draw)


def bare_nearest(name, enrolled, probes):
    """By the cosine of the network's plain embeddings: whether each probe's nearest sample is the
    right person's, and its distance."""

    def rows(pictures):
        return embed(
            [each for _, each in pictures],
            LAYOUTS[name],
            networks(True),
            "yunet",
            networks(True).embedder,
        )

    distances = 1 - rows(probes) @ rows(enrolled).T
    nearest = [enrolled[place][0] for place in distances.argmin(axis=1)]
    return np.equal(nearest, [who for who, _ in probes]), distances.min(axis=1)


def bare_known(name, draw):
    """Known faces that the bare embedding names rightly, at 1% of strangers in hindsight."""
    threshold = np.quantile(bare_nearest(name, draw.enrolled, draw.strangers)[1], 0.01)
    right, distances = bare_nearest(name, draw.enrolled, draw.known)
    return percent(right & (distances < threshold))


def small_rank1(recogniser, enrolled, pictures):
    """Rank-1, ours and the bare embedding's, on photos shrunk to faces of about 25 pixels."""
    probes = []
    for who, file in pictures:
        small = io.BytesIO()
        Image.open(file).resize((62, 62), Image.Resampling.BOX).save(small, "JPEG", quality=40)
        with suppress(NoFaceError):
            found = capture(Source(small.getvalue()), PHOTO, networks(True), enrolling=False)
            probes.append((who, found.sample))
    people, decisions = people_of(enrolled), recogniser.identify([each for _, each in probes], 1)
    ours = np.equal([people[d.hits[0].subject_id] for d in decisions], [who for who, _ in probes])
    return percent(ours), percent(bare_nearest("lfw", enrolled, probes)[0])


def spoiled(name, with_networks, spoil, pictures):
    """The samples of those (person, file) pictures in which a face is still found."""
    found = []
    for who, file in pictures:
        pixels = decode(file.read_bytes())
        height, width = pixels.shape[:2]
        box = (
            _LFW_BOX if name == "lfw" else (0.07 * width, 0.1 * height, 0.86 * width, 0.86 * height)
        )
        source = Source(spoil(pixels, box))
        with suppress(NoFaceError):
            face = capture(source, LAYOUTS[name], networks(with_networks), enrolling=False)
            found.append((who, face.sample))
    return found


def attracted(name, with_networks, spoil, size=12, strangers=60, samples=3):
    """Of strangers' spoiled pictures, the share that is named once a gallery has one like them."""
    [draw] = draws(reported_people(name, size, 1), size, 1, 1)
    enrolled = samples_of(name, with_networks, draw.enrolled)
    model = served(name, with_networks, enrolled).model
    probes = spoiled(name, with_networks, spoil, draw.strangers[:strangers])
    named = []
    for poor in spoiled(name, with_networks, spoil, draw.known[:samples]):
        gallery = [*enrolled, poor]
        recogniser = served(name, with_networks, gallery, model)
        named += [each is not None for each in names(recogniser, gallery, probes)]
    return percent(named) if named else 0.0


def badges(size):
    """The first photo of `size` people, their second as known faces, and 1,007 strangers."""
    wide = datasets.people("lfw_wide")
    order = sorted(wide, key=lambda name: (len(wide[name]) < 2, name))
    strangers = [(name, wide[name][0]) for name in order[-600:]]
    strangers += [(file.stem, file) for file in sorted(datasets.folder("lfw_strangers").iterdir())]
    return Draw(
        [(name, wide[name][0]) for name in order[:size]],
        [(name, wide[name][1]) for name in order[:size] if len(wide[name]) > 1],
        strangers,
    )


def person(name):
    """A stranger's name, without the number that ends its file's."""
    return name.removesuffix("_0001")


def reported_people(name, size, photos):
    """The half that is not for tuning, where that is enough; or else everyone."""
    everyone = files(name)
    half = {who: each for who, each in everyone.items() if not is_for_tuning(who)}
    enough = name.startswith("lfw") and next(draws(half, size, photos, 1), None)
    return half if enough else everyone


def is_for_tuning(person):
    """Constants are chosen on this half of the people."""
    return zlib.crc32(person.encode()) % 2 == 0


def draws(people, size, photos, count=None):
    """Random galleries of `size` people. `people` maps each name to that person's pictures."""
    chance = random.Random(1000 * size + photos)
    with_probes = [name for name in people if len(people[name]) > photos]
    without = [name for name in people if len(people[name]) == photos]
    # At least a fifth of the people must be left over as strangers.
    if size > min(len(with_probes) + len(without), 0.8 * len(people)):
        return
    for _ in range(count or DRAWS[size]):
        chosen = chance.sample(with_probes, min(size, len(with_probes)))
        chosen += chance.sample(without, size - len(chosen))
        enrolled, known = [], []
        for name in chosen:
            pictures = chance.sample(people[name], len(people[name]))
            enrolled += [(name, picture) for picture in pictures[:photos]]
            known += [(name, picture) for picture in pictures[photos:]]
        absent = sorted(people.keys() - set(chosen))
        strangers = [(name, picture) for name in absent for picture in people[name]]
        yield Draw(enrolled, _at_most(known, chance), _at_most(strangers, chance))


def _at_most(probes, chance):
    return chance.sample(probes, min(len(probes), MOST_PROBES))
