import threading

import pytest

from facespace_server.imaging.parallel import on_every_core


def test_results_keep_their_order_also_when_calls_are_nested():
    def row(first):
        return on_every_core(lambda second: (first, second), range(20))

    assert on_every_core(row, range(20)) == [[(a, b) for b in range(20)] for a in range(20)]


@pytest.mark.parametrize("bad", range(4))
def test_an_error_reaches_the_caller_whichever_thread_meets_it(bad):
    with pytest.raises(ZeroDivisionError):
        on_every_core(lambda item: 1 / (item - bad), range(4))


def test_a_call_does_not_wait_for_others_that_hold_every_thread():
    released = threading.Event()
    arguments = lambda _: released.wait(), range(1000)
    others = [threading.Thread(target=on_every_core, args=arguments) for _ in range(2)]
    for other in others:
        other.start()
    try:
        assert on_every_core(abs, [-1, -2]) == [1, 2]
    finally:
        released.set()
