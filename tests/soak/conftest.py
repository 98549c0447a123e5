import os

import pytest


@pytest.fixture
def rounds():
    """Picks the quick size, or under `make soak`, the long one."""
    return lambda quick, soak: soak if os.environ.get("FACESPACE_SOAK") else quick
