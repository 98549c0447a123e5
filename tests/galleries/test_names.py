import io
import sys

import pytest

from facespace import errors
from facespace_server.galleries import text
from tests.people import enroll_vectors, vector


@pytest.fixture
def older(admin, monkeypatch):
    """A gallery as a release that kept the spaces around names left it."""

    def older(*names):
        with monkeypatch.context() as patch:
            patch.setattr(text, "SPACES", "\x01")
            for person, name in enumerate(names):
                admin.gallery("old").enroll(name, [vector(person, view) for view in range(3)])
        admin.backup(archive := io.BytesIO())
        archive.seek(0)
        admin.restore(archive, replace=True)
        return admin.gallery("old")

    return older


def listed(gallery):
    return {subject.name: subject.samples for subject in gallery.subjects()}


def test_every_white_space_of_unicode_is_a_space():
    assert set(filter(str.isspace, map(chr, range(sys.maxunicode)))) <= set(text.SPACES)


@pytest.mark.parametrize("padded", ["Ada ", " Ada", "\tAda\r\n", "\xa0Ada\u3000", "\ufeffAda"])
def test_spaces_around_a_name_make_no_new_person(client, padded):
    people = client.gallery("people")
    assert people.enroll(padded, vector(0, 0)).subject == "Ada"
    assert people.enroll("Ada", vector(0, 1)).subject == "Ada"
    assert people.enroll(padded, vector(0, 1)).samples[0].duplicate
    with pytest.raises(errors.AlreadyExistsError, match="'Ada'"):
        people.enroll(padded, vector(1, 0), new=True)
    assert listed(people) == {"Ada": 2}


def test_spellings_in_one_batch_are_one_person_and_inner_spaces_count(admin):
    names = [" Bob", "Bob ", "Bob", "B ob"]
    people = admin.gallery("people")
    list(people.enroll_many((name, vector(0, view)) for view, name in enumerate(names)))
    assert listed(people) == {"Bob": 3, "B ob": 1}


def test_every_call_finds_a_subject_through_spaces(admin):
    people = enroll_vectors(admin, range(12))
    assert people.verify(" p1", vector(1, 0)).matched
    assert people.subject("p1 ").name == "p1"
    assert len(list(people.samples("p1 "))) == 3
    assert people.set_metadata("p1 ", {"desk": "7"}).name == "p1"
    assert people.rename_subject("p1 ", " Ada ").name == "Ada"
    with pytest.raises(errors.AlreadyExistsError, match="'Ada'"):
        people.rename_subject("p2", "Ada ")
    with pytest.raises(errors.InvalidInputError, match="itself"):
        people.merge_subjects("Ada ", " Ada")
    assert people.merge_subjects(" p2", "Ada ").samples == 6
    assert people.delete_subject("Ada\xa0").samples == 6


def test_an_exact_match_wins_among_stored_names_that_differ_in_spaces(older):
    people = older("Ada ", "Ada")
    for view, (given, meant) in enumerate([("Ada ", "Ada "), ("Ada", "Ada"), (" Ada", "Ada")], 5):
        assert people.enroll(given, vector(0, view)).subject == meant
    assert listed(people) == {"Ada ": 4, "Ada": 5}
    with pytest.raises(errors.AlreadyExistsError):
        people.rename_subject("Ada ", "Ada")
    assert people.merge_subjects("Ada ", "Ada").samples == 9


def test_a_stored_name_keeps_its_spaces_and_is_found_without_them(older):
    people = older("Ada ", "\u2003Bob")
    assert people.enroll("Ada", vector(0, 5)).subject == "Ada "
    list(people.enroll_many([("Bob ", vector(1, 5))]))
    assert people.set_metadata("Ada", {"desk": "7"}).name == "Ada "
    assert listed(people) == {"Ada ": 4, "\u2003Bob": 4}
    assert people.rename_subject("Ada ", "Ada").name == "Ada"
    people.rename_subject("Bob", "Robert")
    with pytest.raises(errors.NotFoundError):
        people.subject("Bob")
