"""Which faces are enrolled, and which are searched for."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from facespace import limits
from facespace.errors import InvalidInputError
from facespace_server.evaluation.dataset import Dataset, LabelledFace

STRANGERS = "(strangers)"
"""The name of a probe set that adds strangers to any kind of split."""

MOST_FITTED = 500_000
ROTATIONS = 4


class Probe(NamedTuple):
    """One face, or a sequence of them. A rate is the mean of its values for each `group`."""

    group: str
    frames: tuple[LabelledFace, ...]

    @property
    def subject_id(self) -> int:
        return self.frames[0].subject_id


@dataclass(frozen=True)
class Split:
    enrolled: list[LabelledFace]
    probes: list[Probe]
    sequences: bool = False

    @property
    def subject_ids(self) -> set[int]:
        return {face.subject_id for face in self.enrolled}


@dataclass(frozen=True)
class SplitPlan:
    """All the probes of `closed` are of enrolled people. Those of `open` include strangers."""

    description: str
    closed: list[Split]
    open: Sequence[Split] = ()
    calibrated: bool = True  # False where a threshold for every split would take too long
    notes: tuple[str, ...] = ()


def first_k(faces: Dataset, k: int | None) -> SplitPlan:
    """Enrol each person's first `k` faces, or their first half."""
    split = _split_at(_people(faces.gallery), k, "")
    return _plan(faces, f"each person's first {k or 'half'} enrolled", [split], split)


def random_k(faces: Dataset, k: int | None, repeats: int, seed: int) -> SplitPlan:
    """Enrol `k` of each person's faces, or half, drawn anew for each of the `repeats`."""
    generator, people = random.Random(seed), _people(faces.gallery)
    _check_work(repeats, len(_split_at(people, k, "").enrolled), "Ask for fewer repeats.")
    splits = [
        _split_at([generator.sample(own, len(own)) for own in people], k, str(repeat + 1))
        for repeat in range(repeats)
    ]
    description = (
        f"a random {k or 'half'} of each person's enrolled (repeats {repeats}, seed {seed})"
    )
    return _plan(faces, description, splits, splits[0])


def leave_one_out(faces: Dataset, exact: int) -> SplitPlan:
    """Search for each face among the others, with a fit that has not seen it.

    Past `exact` faces, a fit leaves out one face of every person rather than one in all.
    """

    def without(left: list[LabelledFace]) -> Split:
        absent = set(left)
        enrolled = [face for face in faces.gallery if face not in absent]
        return Split(enrolled, [Probe("", (face,)) for face in left])

    people = [own for own in _people(faces.gallery) if len(own) > 1]
    rounds = [[face] for own in people for face in own]
    description, notes = "each sample left out in turn", []
    if len(faces.gallery) > exact:
        most = max(map(len, people), default=0)
        rounds = [[own[turn] for own in people if turn < len(own)] for turn in range(most)]
        description = "one sample of every person left out in turn"
        notes.append(
            f"Past {exact} samples, a fit for each would take too long, so {most:,} fits each "
            "left out one sample of every person."
        )
    _check_work(len(rounds), len(faces.gallery), "Use a random split.")
    lasts = without([own[-1] for own in people])
    plan = _plan(faces, description, [without(left) for left in rounds], lasts)
    return replace(plan, calibrated=False, notes=tuple(notes))


def given(faces: Dataset) -> SplitPlan:
    """Enrol the whole gallery, and search for the probe sets. A new name there is a stranger."""
    probes = [Probe(name, (face,)) for name, each in faces.probe_sets.items() for face in each]
    split = Split(faces.gallery, probes)
    known = split.subject_ids
    closed = Split(faces.gallery, [probe for probe in probes if probe.subject_id in known])
    if not closed.probes:
        raise InvalidInputError(
            "No probe is a new sample of anyone in the gallery. Give people the same names in "
            "both, and probes that are not copies of enrolled files."
        )
    description = "everything enrolled, and the given probes searched for"
    if len(closed.probes) < len(probes):
        return SplitPlan(description, [closed], [split])
    return _plan(faces, description, [closed], closed)


def in_sequences(plan: SplitPlan) -> SplitPlan:
    """Join the probes that share a group, a person and a clip."""

    def joined(split: Split) -> Split:
        clips = defaultdict(list)
        for group, [face] in split.probes:
            clips[group, face.subject_id, face.clip].append(face)
        probes = [Probe(group, tuple(frames)) for (group, _, _), frames in clips.items()]
        return Split(split.enrolled, probes, sequences=True)

    return replace(plan, closed=list(map(joined, plan.closed)), open=list(map(joined, plan.open)))


def limited(plan: SplitPlan, most: int) -> SplitPlan:
    """Keep a repeatable sample of at most `most` probes in a split, or in all of the rounds."""
    share = most if plan.calibrated else max(most // len(plan.closed), 1)

    def sampled(split: Split, limit: int) -> Split:
        places = random.Random(0).sample(range(len(split.probes)), min(len(split.probes), limit))
        return replace(split, probes=[split.probes[place] for place in sorted(places)])

    closed = [sampled(split, share) for split in plan.closed]
    opened = [sampled(split, most) for split in plan.open]
    before, after = (sum(len(s.probes) for s in each) for each in (plan.closed, closed))
    note = f"A sample of {after:,} of the {before:,} probes was searched for, to bound the time."
    notes = (*plan.notes, note) if after < before else plan.notes
    return replace(plan, closed=closed, open=opened, notes=notes)


def _check_work(fits: int, samples: int, remedy: str) -> None:
    work, why = f"A run of {fits:,} fits of {samples:,} samples", "It could take hours."
    limits.check(work, fits * samples, MOST_FITTED, "samples to fit", f"{why} {remedy}")


def _plan(faces: Dataset, description: str, closed: list[Split], base: Split) -> SplitPlan:
    """Add the open-set splits to `closed`, which are made from `base`."""
    if not base.probes:
        copies = f" and {len(faces.copies):,} identical left out" if faces.copies else ""
        raise InvalidInputError(
            f"With {description}{copies}, no sample is left to search for. Someone needs a "
            "sample that is not enrolled: add more, or enrol fewer."
        )
    if STRANGERS in faces.probe_sets:
        strangers = [Probe(STRANGERS, (face,)) for face in faces.probe_sets[STRANGERS]]
        return SplitPlan(description, closed, [Split(base.enrolled, base.probes + strangers)])
    people = sorted(base.subject_ids)
    if len(people) < 2:
        raise InvalidInputError(
            f"Every sample is of {faces.names[people[0]]!r}, so no answer could be wrong. "
            "Add a second person, or some strangers."
        )
    turns = range(min(ROTATIONS, len(people)))
    rotations = [_rotation(base, set(people[turn::ROTATIONS]), turn) for turn in turns]
    return SplitPlan(description, closed, rotations)


def _rotation(base: Split, absent: set[int], turn: int) -> Split:
    """`base` without some people, all of whose faces become strangers' probes."""
    probes = [Probe(str(turn), frames) for _, frames in base.probes]
    probes += [Probe(str(turn), (face,)) for face in base.enrolled if face.subject_id in absent]
    return Split([face for face in base.enrolled if face.subject_id not in absent], probes)


def _people(faces: Iterable[LabelledFace]) -> list[list[LabelledFace]]:
    people = defaultdict(list)
    for face in faces:
        people[face.subject_id].append(face)
    return list(people.values())


def _split_at(people: list[list[LabelledFace]], k: int | None, group: str) -> Split:
    split = Split([], [])
    for own in people:
        count = k or (len(own) + 1) // 2
        split.enrolled.extend(own[:count])
        split.probes.extend(Probe(group, (face,)) for face in own[count:])
    return split
