"""The test command is the one that the repository's own CI runs."""

import json

import pytest

from agents.adapters.context.python.testing import PYTEST

CASE = "import unittest\nclass T(unittest.TestCase): pass\n"


def with_a_sample(folder):
    sample = {f"{folder}/manage.py": "import django", f"{folder}/shop/test_shop.py": CASE}
    return {"tests/test_a.py": CASE, **sample}


def workflow(*lines):
    steps = "".join(f"      - run: {line}\n" for line in lines)
    return {".github/workflows/ci.yml": f"jobs:\n  test:\n    steps:\n{steps}"}


def tox(command):
    return {"tox.ini": f"[testenv]\ncommands = {command}\n"}


@pytest.mark.parametrize("manifest", [{}, {"setup.py": ""}])
@pytest.mark.parametrize(
    ("declared", "command"),
    [
        (tox("pytest --basetemp={envtmpdir} {posargs:tests/}"), f"{PYTEST} tests"),
        (tox("python -m unittest discover -s tests"), "python -m unittest discover -s tests"),
        (workflow("pip install pytest", "uv run pytest --cov site tests"), f"{PYTEST} tests"),
        (workflow("python3 -m pytest -m 'not slow' tests"), f"{PYTEST} -m 'not slow' tests"),
        (workflow("pytest -m a tests", "pytest -m b site"), PYTEST),
        (workflow("pytest tests", "pytest"), PYTEST),
        (workflow("./site/manage.py test tests"), "python site/manage.py test tests"),
        ({".gitlab-ci.yml": "t:\r\n  script:\r\n  - pytest tests | tee x\r\n"}, f"{PYTEST} tests"),
    ],
)
def test_the_declared_suite_wins_over_a_project_in_a_folder(inspect, manifest, declared, command):
    assert inspect(with_a_sample("site") | manifest | declared).test_command == command


def test_a_sample_is_no_suite_even_where_none_is_declared(inspect):
    command = inspect(with_a_sample("sample_project") | {"setup.py": ""}).test_command

    assert command == "python -m unittest discover -s tests"
    assert inspect({"conftest.py": ""}).test_command == f"{PYTEST} --ignore=sample_project"


def test_ci_chooses_among_the_scripts_of_a_package(inspect):
    scripts = {"test": "jest -o", "test:ci": "jest", "test:e2e": "jest e2e"}
    files = workflow("npm run test:e2e", "npm run test:ci")

    context = inspect(files | {"package.json": json.dumps({"scripts": scripts})})
    assert context.test_command == "npm run test:ci"
