"""A pytest plugin for the tests that cannot or need not run everywhere.

A test skips with `pytest.skip(reason)`, where the reason says what is missing and how to get it.
The last line of the run lists each reason once.
"""

import shutil
from collections import Counter
from pathlib import Path

import pytest

_LONG = "time (make soak runs the long tests)"
NO_HISTORY = "the project's git history (use a full clone)"


def need_program(name, how_to_get_it):
    """The path of an installed program. Skips the calling test if there is none."""
    # Debian keeps servers in /usr/sbin, which is not on an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path:
        pytest.skip(f"{name} ({how_to_get_it})")
    return path


def pytest_addoption(parser):
    parser.addoption("--skip-long", action="store_true", help="Skip the tests marked as long.")
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="Run every test, even with --skip-long, and fail if one is skipped.",
    )


@pytest.hookimpl(tryfirst=True)  # Before `-m long` chooses among the tests.
def pytest_collection_modifyitems(config, items):
    skip_long = config.option.skip_long and not config.option.no_skips
    for item in items:
        if item.path.is_relative_to(Path(__file__).with_name("soak")):
            item.add_marker("long")
        if skip_long and item.get_closest_marker("long"):
            item.add_marker(pytest.mark.skip(reason=_LONG))


def pytest_sessionfinish(session):
    # A CI service may give a shallow clone, which .ci/run has no way to complete.
    avoidable = _skip_counts(session.config).keys() - {NO_HISTORY}
    if avoidable and session.config.option.no_skips and not session.exitstatus:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure(config):
    if counts := _skip_counts(config):
        reasons = "; ".join(f"{count} need {reason}" for reason, count in counts.most_common())
        print(f"Of {counts.total()} skipped tests, {reasons}.")


def _skip_counts(config):
    """How many tests were skipped for each reason. Empty in a worker process of xdist."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput"):
        return Counter()
    reasons = (report.longrepr[2] for report in reporter.stats.get("skipped", []))
    return Counter(reason.removeprefix("Skipped: ") for reason in reasons)
