"""Tests that the detected command leaves out are known, with the files that they concern."""

import json

import pytest

CASE = "def test_a(): pass\n"
PYTHON = {"pyproject.toml": "[project]\nname = 'a'\n", "a.py": "", "tests/test_a.py": CASE}
ONLY_TESTS = {"pytest.ini": "[pytest]\ntestpaths = tests\n"}
SERVICE = {"api/setup.py": "", "api/test_b.py": CASE}


def package(folder, scripts, **settings):
    manifest = json.dumps({"scripts": scripts, **settings})
    return {f"{folder}package.json": manifest, f"{folder}a.test.js": ""}


def told(context, path):
    return " ".join(each.reason for each in context.passed_over if each.concerns(path))


@pytest.mark.parametrize(
    ("files", "path", "reason"),
    [
        (package("web/", {"test": "playwright test"}), "web/a.css", "or rewrite files: test."),
        (package("", {"test": "jest", "test:e2e": "cypress run"}), "a.ts", "files: test:e2e."),
        (package("a/b/c/d/", {"test": "jest"}), "a/b/c/d/e.js", "javascript tests in a/b/c/d/"),
        (package("", {"test": "mocha"}) | package("ui/", {"test": "jest"}), "ui/a.js", "in ui/"),
        (ONLY_TESTS | SERVICE, "api/b.py", "python tests in api/"),
        ({"composer.json": "{}", "tests/ATest.php": ""}, "a.php", "php tests in the top folder"),
    ],
)
def test_a_change_in_a_project_whose_tests_are_left_out_is_told(inspect, files, path, reason):
    context = inspect(PYTHON | files)

    assert reason in told(context, path)
    assert told(context, "a.py") == told(context, "web/README.md") == ""


@pytest.mark.parametrize(
    "files",
    [
        SERVICE,
        {"package.json": "{}"} | package("web/", {"test": "jest"}),
        {"tests/requirements.txt": ""} | ONLY_TESTS,
        package("web/", {"test": "jest", "test:watch": "jest --watch", "deploy": "docker push"}),
        package("", {"test": "jest"}, workspaces=["ui"]) | package("ui/", {"test": "jest"}),
        package("", {"test": "cd ui && npm test"}) | package("ui/", {"test": "jest"}),
        {"a/b/c/d/go.mod": "module d\n", "a/b/c/d/e.go": ""},
    ],
)
def test_tests_that_run_or_do_not_exist_are_not_told_of(inspect, files):
    assert inspect(PYTHON | files).passed_over == []
