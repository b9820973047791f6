"""constraints.txt pins what pyproject.toml asks for, and every install uses it."""

import re
import tomllib
from datetime import date
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
LINES = (ROOT / "constraints.txt").read_text().splitlines()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def pins(**machine):
    """The version of each package on such a machine, by default this one."""
    wanted = [Requirement(line) for line in LINES if not line.startswith("#")]
    return {
        each.name: str(each.specifier).removeprefix("==")
        for each in wanted
        if not each.marker or each.marker.evaluate(machine)
    }


def test_the_pins_are_exact_versions_with_no_address():
    pin = r"[a-z0-9-]+==[\w.]+( ; [\w .'=!<>()*]+)?"
    assert [line for line in LINES if not re.fullmatch(rf"{pin}|# [^/]*", line)] == []


def test_the_pins_state_their_date():
    (day,) = re.findall(r"^# Pinned on (.*)", "\n".join(LINES), re.M)
    assert date.fromisoformat(day).isoformat() == day


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.14"])
@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_the_pins_satisfy_the_project(system, python):
    machine = {"sys_platform": system, "python_full_version": f"{python}.0"}
    pinned = pins(**machine)
    for line in (
        *PROJECT["build-system"]["requires"],
        *PROJECT["project"]["dependencies"],
        *PROJECT["project"]["optional-dependencies"]["dev"],
    ):
        wanted = Requirement(line)
        if not wanted.marker or wanted.marker.evaluate(machine):
            version = pinned.get(canonicalize_name(wanted.name))
            assert version and version in wanted.specifier, f"{line}: run 'make add-pins'"


def test_the_tests_run_on_the_pinned_versions():
    pinned = pins()
    installed = {canonicalize_name(each.name): each.version for each in metadata.distributions()}
    moved = {name for name in pinned.keys() & installed.keys() if pinned[name] != installed[name]}
    assert not moved - {"uv"}, "run 'make .venv/installed-dev'"  # uv does not replace itself.


@pytest.mark.parametrize("name", ["Makefile", "Dockerfile", ".ci/run"])
def test_every_install_names_the_pins(name):
    text = (ROOT / name).read_text().replace("\\\n", " ")
    installs = re.findall(r"\bpip\b[^&|\n]* install [^&|\n]*", text)
    assert installs
    assert [each for each in installs if not re.search("constraints.txt|--no-deps", each)] == []
