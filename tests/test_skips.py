import pytest

from tests import skips

TESTS = """
import pytest
from tests import skips

def test_quick(): pass

@pytest.mark.long
def test_long(): pass

@pytest.mark.parametrize("case", [1, 2])
def test_program(case): skips.need_program("no-such-program", "install it")

def test_history(): pytest.skip(skips.NO_HISTORY)
"""


@pytest.fixture
def run(pytester, pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    pytester.makeini("[pytest]\nmarkers = long")
    pytester.makepyfile(TESTS)
    return lambda *options: pytester.runpytest_subprocess("-p", "tests.skips", *options)


def test_the_last_line_says_what_was_skipped_and_how_to_get_it(run):
    result = run("--skip-long", "-n", "1")
    assert result.ret == 0
    assert result.outlines[-1] == (
        "Of 4 skipped tests, 2 need no-such-program (install it); "
        f"1 need time (make soak runs the long tests); 1 need {skips.NO_HISTORY}."
    )


def test_in_ci_the_long_tests_run_and_a_skip_is_a_failure(run):
    result = run("--skip-long", "--no-skips", "-n", "1")
    result.assert_outcomes(passed=2, skipped=3)
    assert result.ret == pytest.ExitCode.TESTS_FAILED


def test_a_shallow_clone_does_not_fail_ci(run):
    assert run("--no-skips", "-k", "not program").ret == 0
