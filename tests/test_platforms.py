"""uv.lock has a wheel of every package, for each platform that the README names."""

import tomllib
from pathlib import Path

import pytest
from packaging import tags
from packaging.markers import Marker
from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).parents[1]
PACKAGES = tomllib.loads((ROOT / "uv.lock").read_text())["package"]

OLDEST_GLIBC = {"x86_64": 28, "aarch64": 35}
OLDEST_MACOS = 15
PYTHON = tuple(map(int, (ROOT / ".python-version").read_text().split(".")))


def linux(machine, glibc=None):
    glibc = glibc or OLDEST_GLIBC[machine]
    wheel_tags = [f"manylinux_2_{minor}_{machine}" for minor in range(5, glibc + 1)]
    markers = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": machine}
    return markers, [*wheel_tags, f"manylinux1_{machine}", f"manylinux2014_{machine}"]


def macos(version=OLDEST_MACOS):
    markers = {"sys_platform": "darwin", "platform_system": "Darwin", "platform_machine": "arm64"}
    return markers, list(tags.mac_platforms((version, 0), "arm64"))


def needed_packages(markers):
    """The lock's entries that `make` installs where these markers hold."""
    project = next(package for package in PACKAGES if package["name"] == "facespace")
    pending, seen = project["dependencies"] + project["dev-dependencies"]["dev"], []
    while pending:
        wanted = pending.pop()
        if wanted in seen or (
            "marker" in wanted and not Marker(wanted["marker"]).evaluate(markers)
        ):
            continue
        seen.append(wanted)
        [package] = (
            each
            for each in PACKAGES
            if each["name"] == wanted["name"] and wanted.get("version") in (None, each["version"])
        )
        pending += package.get("dependencies", [])
        for extra in wanted.get("extra", []):
            pending += package["optional-dependencies"][extra]
        yield package


def packages_without_a_wheel(platform, python):
    markers, platform_tags = platform
    version, interpreter = "{}.{}".format(*python), "cp{}{}".format(*python)
    markers = markers | {"python_version": version, "python_full_version": f"{version}.0"}
    supported = {
        *tags.cpython_tags(python, [interpreter], platform_tags),
        *tags.compatible_tags(python, interpreter, platform_tags),
    }

    def fits(wheel):
        return supported & parse_wheel_filename(wheel["url"].rpartition("/")[2])[-1]

    needed = needed_packages(markers)
    return {package["name"] for package in needed if not any(map(fits, package.get("wheels", [])))}


@pytest.mark.parametrize(
    "platform", [linux("x86_64"), linux("aarch64"), macos()], ids=["x86_64", "aarch64", "macos"]
)
def test_nothing_has_to_be_compiled(platform):
    assert packages_without_a_wheel(platform, PYTHON) == set()


def test_the_readme_names_the_oldest_systems_that_the_lock_allows():
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert "Python {}.{}".format(*PYTHON) in readme
    for machine, name in ("x86_64", "x86-64"), ("aarch64", "ARM64"):
        assert f"{name} with glibc 2.{OLDEST_GLIBC[machine]} or later" in readme
        assert packages_without_a_wheel(linux(machine, OLDEST_GLIBC[machine] - 1), PYTHON)
    assert f"macOS {OLDEST_MACOS} or later" in readme
    assert packages_without_a_wheel(macos(OLDEST_MACOS - 1), PYTHON)
