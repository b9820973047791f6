"""Real pip, with a build backend in the tree so that no package index is needed."""

import os

import pytest

from agents.adapters.sandbox import open_sandbox
from tests.conformance.harness import install, write

pytestmark = pytest.mark.slow

BUILD_BACKEND = """
import os, zipfile
NAME = os.path.basename(os.getcwd())

def wheel(directory, files):
    info = f"{NAME}-1.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\\nName: {NAME}\\nVersion: 1\\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{info}/entry_points.txt"] = f"[console_scripts]\\nrun-{NAME} = {NAME}:main\\n"
    files[f"{info}/RECORD"] = "".join(f"{name},,\\n" for name in files)
    with zipfile.ZipFile(f"{directory}/{NAME}-1-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return f"{NAME}-1-py3-none-any.whl"

def build_editable(directory, config_settings=None, metadata_directory=None):
    return wheel(directory, {f"{NAME}.pth": os.path.abspath("src")})

def build_wheel(directory, config_settings=None, metadata_directory=None):
    code = open(f"src/{NAME}/__init__.py").read()
    return wheel(directory, {f"{NAME}/__init__.py": code, f"{NAME}/built.py": "print('built')"})
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def project(says):
    files = {}
    for name in ("linked", "copied"):
        files[f"{name}/pyproject.toml"] = PYPROJECT
        files[f"{name}/backend.py"] = BUILD_BACKEND
        files[f"{name}/src/{name}/__init__.py"] = f"def main(): print({says!r})\n"
    return files


@pytest.fixture(scope="module")
def dependencies(backend, tmp_path_factory):
    command = "pip install --no-index --no-build-isolation -e ./linked ./copied"
    cache = tmp_path_factory.mktemp("cache")
    dependencies, result = install(backend, cache, command, project("set-up"))
    assert dependencies, result.output
    return dependencies


@pytest.fixture
def sandbox(backend, workspace, dependencies):
    write(workspace, project("workspace"))
    return open_sandbox(backend, workspace=workspace, hidden=[], dependencies=dependencies)


def test_a_plain_pip_install_goes_into_the_cache(dependencies):
    assert list(dependencies.virtualenv.glob("lib/*/site-packages/linked-1.dist-info"))


@pytest.mark.parametrize("name", ["linked", "copied"])
@pytest.mark.parametrize("command", ["python -c 'import {0}; {0}.main()'", "run-{0}"])
def test_the_project_is_imported_from_the_tree_under_test(sandbox, tmp_path, name, command):
    export = write(tmp_path / "export", project("export"))
    assert sandbox.run(command.format(name), timeout=60).output == "workspace\n"
    assert sandbox.run(command.format(name), timeout=60, directory=export).output == "export\n"


def test_a_child_with_an_empty_environment_imports_the_same_code(sandbox):
    command = 'env -i "$(command -v python)" -c "import linked; linked.main()"'
    assert sandbox.run(command, timeout=60).output == "workspace\n"


def test_files_that_only_the_build_made_can_be_imported(sandbox):
    assert sandbox.run("python -m copied.built", timeout=60).output == "built\n"


def test_a_deleted_module_is_not_found_in_the_setup_copy(sandbox, workspace):
    os.remove(workspace / "copied/src/copied/__init__.py")
    assert "ImportError" in sandbox.run("run-copied", timeout=60).output


def test_a_virtual_environment_that_setup_made_in_the_tree_is_used(backend, workspace, tmp_path):
    script = """#!/bin/sh
        python3 -m venv --without-pip .venv
        echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/project.pth"
    """
    dependencies, result = install(backend, tmp_path / "cache", "./prepare", {"prepare": script})
    assert dependencies.paths == [".venv"], result.output
    write(workspace, {"src/calc.py": "print('workspace')"})
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[], dependencies=dependencies)
    result = sandbox.run("python -m calc; .venv/bin/python -m calc", timeout=60)
    assert result.output == "workspace\nworkspace\n"
