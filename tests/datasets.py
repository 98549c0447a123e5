"""The public face sets and their protocols, for the tests and the benchmarks."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("FACESPACE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

ENROLLED = {
    "orl": slice(5),
    "yaleb": slice(None, None, 8),
    "georgia_tech": slice(8),
    "lfw": slice(5),
}
FRAMING = {"orl": "cropped", "yaleb": "cropped", "georgia_tech": "photo", "lfw": "photo"}


def folder(name):
    """The folder of a set. Skips the calling test when the set is absent."""
    if not (ROOT / name).is_dir():
        pytest.skip("the public data sets (see docs/test-data.md)")
    return ROOT / name


def natural(paths):
    def key(path):
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]

    return sorted(paths, key=key)


def people(name):
    """Each person's image files, with people and files in natural order."""
    persons = natural(path for path in folder(name).iterdir() if path.is_dir())
    return {person.name: natural(person.iterdir()) for person in persons}


def split(name):
    """Each person's enrolled files, and each person's probes, under the set's protocol."""
    everyone = people(name)
    enrolled = {person: files[ENROLLED[name]] for person, files in everyone.items()}
    probes = {
        person: [file for file in files if file not in enrolled[person]]
        for person, files in everyone.items()
    }
    return enrolled, probes
