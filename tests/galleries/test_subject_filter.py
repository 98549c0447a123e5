import pytest

from facespace import errors
from facespace.v1.recognition_pb2 import ListSubjectsRequest
from facespace_store import subjects
from tests.people import enroll_vectors, vector

FOUND_BY = {
    "Ada Lovelace": ["ada", " LOVE ", "a l"],
    "Zoë Müller": ["zoe", "MÜLL", "mu\u0308ll"],
    "Søren Łukasz": ["soren lukasz", "SØREN"],
    "Straße": ["STRASSE"],
    "İpek Y\u0131ld\u0131z": ["ipek yildiz"],
    "Ὀδυσσεύς": ["ΟΔΥΣΣΕΥΣ"],
    "O\u2019Brien": ["o'brien"],
    "100% _sure_ \\": ["%", "_", "\\"],
    "한국": ["한"],
    "하나": ["하"],
    "किरण": ["कि"],
    "कुमार": ["कु"],
}


def names(gallery, *args, **options):
    return [subject.name for subject in gallery.subjects(*args, **options)]


def test_part_of_a_name_is_found_whatever_its_case_and_accents(admin):
    people = admin.gallery()
    list(people.enroll_many((name, vector(n, 0)) for n, name in enumerate(FOUND_BY)))
    for name, parts in FOUND_BY.items():
        for part in parts:
            assert names(people, part) == [name], part
    for part in ".*", "a_a", "' OR '1'='1", "[a-z]":
        assert names(people, part) == []
    assert names(people, " ") == list(FOUND_BY)


def test_metadata_must_match_exactly_and_in_every_entry(admin):
    people = admin.gallery()
    odd = 'say "é"\n\0'
    for number, (name, metadata) in enumerate(
        {
            "Ada": {"floor": "2", "team": "maths"},
            "Adam": {"floor": "22", "note": odd},
            "Grace": {"floor": "2", "note": ""},
            "Alan": {"2": "floor"},
            "Tony": {},
        }.items()
    ):
        people.enroll(name, vector(number, 0), metadata=metadata)
    assert names(people, metadata={"floor": "2"}) == ["Ada", "Grace"]
    assert names(people, metadata={"floor": "2", "team": "maths"}) == ["Ada"]
    assert names(people, metadata={"team": "Maths"}) == []
    assert names(people, metadata={"note": odd}) == ["Adam"]
    assert names(people, metadata={"note": ""}) == ["Grace"]
    assert names(people, "ad", metadata={"floor": "2"}) == ["Ada"]


def test_the_pages_of_a_search_are_full_and_miss_nobody(admin, monkeypatch):
    monkeypatch.setattr(subjects, "_SCANNED_AT_ONCE", 7)
    enroll_vectors(admin, range(40), views=1)
    request, pages = ListSubjectsRequest(gallery="vectors", name_contains="3", page_size=5), []
    while not pages or request.page_token:
        reply = admin.recognition.ListSubjects(request, metadata=admin.metadata)
        pages.append([subject.name for subject in reply.subjects])
        request.page_token = reply.next_page_token
    expected = [f"p{number}" for number in range(40) if "3" in str(number)]
    assert pages == [expected[:5], expected[5:10], expected[10:]]


def test_a_filter_has_the_limits_of_a_name_and_of_metadata(client):
    vectors = enroll_vectors(client, range(1))
    with pytest.raises(errors.TooLargeError, match="256"):
        names(vectors, "a" * 257)
    with pytest.raises(errors.TooLargeError, match="metadata"):
        names(vectors, metadata={"a": "b" * 20_000})
