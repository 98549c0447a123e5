import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from facespace import InvalidInputError
from facespace.arrays import from_message, to_message
from facespace.v1.media_pb2 import Array

DTYPES = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(),
    arrays.unsigned_integer_dtypes(),
    arrays.floating_dtypes(),
)


@settings(derandomize=True, deadline=None, database=None)
@given(arrays.arrays(DTYPES, arrays.array_shapes(max_dims=4)))
def test_any_byte_order_and_strides_survive_the_wire(array):
    back = from_message(to_message(array.T))
    np.testing.assert_array_equal(back, array.T)
    assert back.dtype.name == array.dtype.name


@pytest.mark.parametrize(
    ("array", "why"),
    [
        ([[1, 2], [3]], "equal length"),
        (["a"], "cannot hold"),
        ([None], "cannot hold 'object'"),
        (np.ones(2, complex), "cannot hold 'complex128'"),
        (np.float32(1), "0 dimensions"),
        (np.ones((1,) * 9), "9 dimensions"),
        (np.ones((0, 3)), "empty"),
    ],
)
def test_what_is_no_array_of_numbers_is_not_sent(array, why):
    with pytest.raises(InvalidInputError, match=why):
        to_message(array)


@pytest.mark.parametrize(
    ("dtype", "shape", "data"),
    [
        ("object", [1], bytes(8)),
        (">f4", [1], bytes(4)),
        ("uint8", [], b"\0"),
        ("uint8", [1] * 1000, b"\0"),
        ("uint8", [2, 2], bytes(5)),
        ("uint8", [2**16] * 4, b""),
        ("uint8", [0, *[2**32 - 1] * 7], b""),
    ],
)
def test_a_message_that_lies_is_refused(dtype, shape, data):
    with pytest.raises(InvalidInputError):
        from_message(Array(dtype=dtype, shape=shape, data=data))


def test_any_byte_but_zero_is_a_proper_true():
    array = from_message(Array(dtype="bool", shape=[3], data=b"\0\1\xff"))
    assert array.view(np.uint8).tolist() == [0, 1, 1]
