import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from facespace import errors
from facespace_server import embedded
from tests.people import enroll_vectors, nearest, vector

NAMES = st.sampled_from("abcdef")
PICK = st.integers(0, 100)
WIDTH = 4


class History(RuleBasedStateMachine):
    """The server beside a dictionary. At full rank PCA keeps distances, so plain NumPy can say
    what every model must answer."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.service = ExitStack()
        self.views = itertools.count()
        self.samples = {}  # Sample id to name and vector.
        self.open()

    def open(self):
        client = self.service.enter_context(embedded(Path(self.folder.name)))
        self.gallery = client.gallery("history")

    def teardown(self):
        self.service.close()
        self.folder.cleanup()

    def names(self):
        """Those who may be changed. The anchors stay, and keep the rank full."""
        return sorted({name for name, _ in self.samples.values() if len(name) == 1})

    def pick(self, number):
        return self.names()[number % len(self.names())]

    @initialize()
    def anchor(self):
        for number in range(6):
            self.enrol(f"anchor {number}", 2)
        self.train(activate=True)

    @rule(name=NAMES, count=st.integers(1, 3))
    def enrol(self, name, count):
        vectors = [vector(next(self.views), 0, WIDTH) for _ in range(count)]
        for sample, value in zip(self.gallery.enroll(name, vectors).samples, vectors, strict=True):
            self.samples[sample.sample_id] = name, value

    @precondition(names)
    @rule(number=PICK, whole=st.booleans())
    def delete(self, number, whole):
        name = self.pick(number)
        ids = [sample_id for sample_id, (owner, _) in self.samples.items() if owner == name]
        if whole:
            self.gallery.delete_subject(name)
        else:
            self.gallery.delete_sample(ids[0])
        for sample_id in ids if whole else ids[:1]:
            del self.samples[sample_id]

    @precondition(names)
    @rule(number=PICK, other=NAMES)
    def merge_or_rename(self, number, other):
        if (name := self.pick(number)) != other:
            merging = other in self.names()
            (self.gallery.merge_subjects if merging else self.gallery.rename_subject)(name, other)
            for sample_id, (owner, value) in self.samples.items():
                self.samples[sample_id] = other if owner == name else owner, value

    @precondition(names)
    @rule(number=PICK, which=PICK, other=NAMES)
    def move(self, number, which, other):
        name = self.pick(number)
        ids = [sample_id for sample_id, (owner, _) in self.samples.items() if owner == name]
        sample_id = ids[which % len(ids)]
        assert self.gallery.move_sample(sample_id, other).subject == other
        self.samples[sample_id] = other, self.samples[sample_id][1]

    @rule(activate=st.booleans())
    def train(self, activate):
        assert self.gallery.train(method="pca", rank=WIDTH, activate=activate).active == activate

    @rule(number=PICK)
    def roll_back(self, number):
        if spares := [model.version for model in self.gallery.models() if not model.active]:
            version = spares[number % len(spares)]
            with suppress(errors.NotFoundError):  # A refit of the server's own has pruned it.
                assert self.gallery.rollback(version).version == version

    @rule()
    def restart(self):
        self.service.close()
        self.open()

    @invariant()
    def agrees(self):
        listed = {sample.id: sample.subject for sample in self.gallery.samples()}
        assert listed == {sample_id: name for sample_id, (name, _) in self.samples.items()}
        assert self.gallery.info().subjects == len(set(listed.values()))
        assert {subject.name for subject in self.gallery.subjects()} == set(listed.values())
        probe, expected = vector(next(self.views), 0, WIDTH), {}
        for name, value in self.samples.values():
            expected[name] = min(expected.get(name, np.inf), np.linalg.norm(value - probe))
        found = {c.subject: c.distance for c in self.gallery.identify(probe, top_k=20).candidates}
        assert found.keys() == expected.keys()
        assert np.allclose([found[name] for name in expected], list(expected.values()), atol=1e-3)


def test_any_history_agrees_with_a_plain_reference(rounds):
    run_state_machine_as_test(
        History,
        settings=settings(
            max_examples=rounds(12, 200),
            stateful_step_count=25,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_concurrent_clients_get_the_answers_that_serial_ones_do(admin):
    def story(gallery, person):
        gallery.enroll(f"p{person}", [vector(person, 0), vector(person, 1)])
        seen = [nearest(gallery, vector(person, 2))]
        gallery.rename_subject(f"p{person}", f"q{person}")
        seen.append(nearest(gallery, vector(person, 2)))
        if person % 2:
            gallery.delete_subject(f"q{person}")
            seen.append(nearest(gallery, vector(person, 2)) == f"q{person}")
        return seen

    outcomes = []
    for threads in (1, 8):
        gallery = enroll_vectors(admin, range(20), gallery=f"{threads} threads")
        gallery.train(method="pca", rank=16)
        with ThreadPoolExecutor(threads) as pool:
            stories = list(pool.map(story, [gallery] * 48, range(100, 148)))
        everyone = gallery.identify(vector(0, 9), top_k=100).candidates
        outcomes.append((stories, [candidate.subject for candidate in everyone]))
    assert outcomes[0] == outcomes[1]
