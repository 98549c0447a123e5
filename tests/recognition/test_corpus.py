import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from facespace_server.recognition.corpus import BATCH, Subset

sizes = st.lists(st.sampled_from([1, 2, 4, 5, 40, 256, 700]), min_size=1, max_size=60)


def part_of(sizes):
    return Subset(np.arange(sum(sizes)), np.repeat(np.arange(len(sizes)), sizes))


@settings(derandomize=True, deadline=None)
@given(sizes, st.integers(1, 3000))
def test_a_limited_subset_keeps_to_its_limit_and_keeps_subjects_apart(sizes, limit):
    whole = part_of(sizes)
    part = whole.limited(limit)
    assert 0 < len(set(part.ids)) == len(part) <= limit
    assert len(part) == len(whole) or len(whole) > limit
    assert np.array_equal(part.labels, np.unique(whole.labels[part.ids], return_inverse=True)[1])


@settings(derandomize=True, deadline=None)
@given(sizes)
def test_batches_are_bounded_and_split_only_a_huge_subject(sizes):
    whole = part_of(sizes)
    batches = list(whole.batches())
    assert np.array_equal(np.concatenate([batch.ids for batch in batches]), whole.ids)
    assert max(map(len, batches)) <= 2 * BATCH
    appearances = np.bincount(np.concatenate([np.unique(whole.labels[b.ids]) for b in batches]))
    assert all(count == 1 or size > BATCH for count, size in zip(appearances, sizes, strict=True))
