import asyncio
import itertools
import logging
import time

import numpy as np
import pytest

from facespace import AsyncClient, Client, InvalidInputError, NotFoundError, Picture
from facespace_server import embedded
from tests.people import enroll_vectors, vector


def test_a_bad_item_fails_alone_and_in_its_place(client):
    items = [
        ("p0", vector(0, 0), {"team": "a"}),
        ("p1", "absent.npy"),
        ("p1", Picture(np.full(16, np.nan), label="nan")),
        (7, vector(1, 0)),
        ("p0", vector(0, 0)),
        ("p2", vector(2, 0)),
    ]
    results = list(client.gallery().enroll_many(items))
    assert [result.subject for result in results] == [item[0] for item in items]
    assert [i for i, r in enumerate(results) if isinstance(r.error, InvalidInputError)] == [1, 2, 3]
    assert [result.label for result in results[1:3]] == ["absent.npy", "nan"]
    assert [r.sample.duplicate for r in results if r.sample] == [False, True, False]
    assert client.gallery().subject("p0").metadata == {"team": "a"}


def test_bulk_answers_are_those_of_single_calls(client):
    vectors = enroll_vectors(client, range(8))
    probes = [vector(i % 10, 100 + i) for i in range(300)]
    # More unreadable items in a row than a whole batch holds.
    probes[20:200] = ["absent"] * 180
    for probe, item in zip(probes, vectors.identify_many(probes, top_k=1), strict=True):
        if isinstance(probe, str):
            assert (type(item.error), item.faces) == (InvalidInputError, ())
        else:
            single = vectors.identify(probe, top_k=1)
            assert item.faces[0].outcome == single.outcome
            assert item.faces[0].candidates[0].sample_id == single.candidates[0].sample_id


def test_an_endless_input_is_read_only_a_little_ahead(client):
    vectors, drawn = enroll_vectors(client, range(4)), itertools.count()
    results = vectors.identify_many(vector(0, view) for view in drawn)
    assert next(drawn) == 0
    assert len(list(itertools.islice(results, 2000))) == 2000
    assert 2000 < next(drawn) <= 2001 + 3 * 256
    results.close()


def test_no_items_give_no_results(client):
    assert list(client.gallery().enroll_many([])) == list(client.gallery().identify_many([])) == []


def test_the_callers_own_error_reaches_it(client):
    def items():
        yield from ((f"p{i}", vector(i, 0)) for i in range(500))
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        list(client.gallery().enroll_many(items()))


def test_what_is_wrong_with_the_whole_call_raises(client):
    with pytest.raises(NotFoundError):
        list(client.gallery("absent").identify_many([vector(0, 0)]))


def test_a_job_may_outlast_the_timeout(client):
    enroll_vectors(client, range(4)).train()
    with Client(client.address, key=client.key, timeout=2) as hasty:
        results = hasty.gallery("vectors").identify_many([vector(1, 9)] * 1000)
        next(results)
        time.sleep(2.1)
        assert len(list(results)) == 999


@pytest.mark.parametrize("awaited", [False, True])
def test_a_bulk_call_that_ends_well_is_not_logged_as_refused(tmp_path, caplog, awaited):
    items = [("p0", vector(0, 0))]

    async def enroll(address, key):
        async with AsyncClient(address, key=key) as client:
            return [item async for item in client.gallery().enroll_many(items)]

    with caplog.at_level(logging.INFO, "facespace"), embedded(tmp_path) as client:
        if awaited:
            [item] = asyncio.run(enroll(client.address, client.key))
        else:
            [item] = client.gallery().enroll_many(items)
        assert item.sample
    assert "call refused" not in caplog.messages
