"""The accuracy protocols, run through a client, for the tests and the published figures."""

import itertools
import random
from typing import NamedTuple

import numpy as np

from tests import datasets

_galleries = itertools.count()


class OpenSet(NamedTuple):
    """Both in percent, at the threshold that the server chose."""

    strangers: float  # Given any name.
    known: float  # Given the right name.


def enrolled(client, name, files_by_person, gallery=None):
    gallery = gallery or client.gallery(f"{name} {next(_galleries)}")
    items = [(person, file) for person, files in files_by_person.items() for file in files]
    for _ in gallery.enroll_many(items, framing=datasets.FRAMING[name]):
        pass  # A refused image is simply missing, as it would be for a user.
    return gallery


def answers(gallery, files_by_person):
    """Each probe's person, with the answer or None if it was refused."""
    probes = [(person, file) for person, files in files_by_person.items() for file in files]
    items = gallery.identify_many([file for _, file in probes], top_k=1)
    return [
        (person, item.faces[0] if item.faces else None)
        for (person, _), item in zip(probes, items, strict=True)
    ]


def errors(gallery, probes):
    """Probes whose first candidate is wrong, matched or not."""
    return sum(
        answer is None or [each.subject for each in answer.candidates] != [person]
        for person, answer in answers(gallery, probes)
    )


def rates(gallery, known, strangers):
    accepted = [bool(answer) for _, answer in answers(gallery, strangers)]
    right = [bool(answer) and answer.subject == who for who, answer in answers(gallery, known)]
    return OpenSet(100 * np.mean(accepted), 100 * np.mean(right))


def rank1_errors(client, name):
    gallery, probes = datasets.split(name)
    return errors(enrolled(client, name, gallery), probes)


def open_set(client, name):
    """Four rotations, each with a quarter of the people as strangers."""
    everyone, (gallery, _) = datasets.people(name), datasets.split(name)
    return _mean(
        _among(client, name, {p: gallery[p] for n, p in enumerate(everyone) if n % 4 != rotation})
        for rotation in range(4)
    )


def tiny_galleries(client, name, people, photos, draws):
    """Galleries of a few people, drawn at random, each tried on 60 strangers' images."""
    chance, (gallery, _) = random.Random(people), datasets.split(name)
    drawn = (chance.sample(list(gallery), people) for _ in range(draws))
    return _mean(
        _among(client, name, {person: gallery[person][:photos] for person in chosen}, 60, chance)
        for chosen in drawn
    )


def one_photo_each(client, name, people):
    """The first `people`, with their first image. For LFW, the strangers are lfw_strangers."""
    everyone = datasets.people(name)
    return _among(client, name, {p: files[:1] for p, files in list(everyone.items())[:people]})


def lfw_with_strangers(client):
    return _among(client, "lfw", datasets.split("lfw")[0])


def badges(client, draw):
    """A draw of files, enrolled with no option."""
    gallery = client.gallery(f"badges {next(_galleries)}")
    list(gallery.enroll_many(draw.enrolled))
    known = {who: [file] for who, file in draw.known}
    return rates(gallery, known, {None: [file for _, file in draw.strangers]})


def heavy_tail(client, subjects, strangers=4000):
    """Vectors, of which a few lie in tight families. Gives the rates, and the model's report."""

    def people(count, seed):
        chance = np.random.default_rng(seed)
        # Most families are too rare to have two members in the sample that a fit sees.
        family = chance.integers(subjects // 10, size=count)
        centres = np.random.default_rng(0).normal(size=(subjects // 10, 32))
        likeness = np.where(chance.random(count) < 0.15, chance.uniform(0.85, 0.99, count), 0)
        own = chance.normal(size=(count, 32)) * np.sqrt(1 - likeness**2)[:, None]
        return (likeness[:, None] * centres[family] + own).astype(np.float32)

    gallery, points = client.gallery(f"vectors {next(_galleries)}"), people(subjects, 1)
    list(gallery.enroll_many((str(number), point) for number, point in enumerate(points)))
    model = gallery.train()
    views = points[:500] + np.random.default_rng(3).normal(0, 0.1, (500, 32)).astype(np.float32)
    known = {str(number): [view] for number, view in enumerate(views)}
    return rates(gallery, known, {None: list(people(strangers, 2))}), model.report.false_match


def errors_after_growth(client, name):
    """Trained on half of the people, with the rest enrolled afterwards. Turn retraining off."""
    files, probes = datasets.split(name)
    people = list(files.items())
    gallery = enrolled(client, name, dict(people[: len(people) // 2]))
    gallery.train()
    return errors(enrolled(client, name, dict(people[len(people) // 2 :]), gallery), probes)


def _among(client, name, chosen, most_strangers=None, chance=None):
    everyone = datasets.people(name)
    known = {p: [file for file in everyone[p] if file not in chosen[p]] for p in chosen}
    strangers = [file for person in everyone if person not in chosen for file in everyone[person]]
    if name == "lfw":
        strangers = sorted(datasets.folder("lfw_strangers").glob("*.jpg"))
    if most_strangers:
        strangers = chance.sample(strangers, most_strangers)
    gallery = enrolled(client, name, chosen)
    try:
        return rates(gallery, known, {None: strangers})
    finally:
        client.delete_gallery(gallery.name)


def _mean(results):
    return OpenSet(*np.mean(list(results), axis=0).tolist())
