"""Repositories that hold little more than a manifest."""

import pytest

PYTEST = "python -m pytest --continue-on-collection-errors"
GO = {"go.mod": "module shop", "main.go": ""}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (GO, "go test ./..."),
        ({"pom.xml": "<project/>"}, "mvn test -B --fail-at-end"),
        ({"build.gradle": ""}, "gradle test --continue"),
        ({"Gemfile": "gem 'rspec'"}, "bundle exec rspec"),
        ({"Makefile": "test:\n\tpytest -q\n", "a.py": ""}, "make test"),
        ({"Makefile": "test:\n\tmocha\n", "package.json": "{}", "a.js": ""}, "make -k test"),
        ({"tox.ini": "[testenv]\ncommands = pytest"}, PYTEST),
        ({"tox.ini": "[testenv]\ncommands = python -m unittest"}, "python -m unittest"),
        ({"manage.py": "", "requirements.txt": "Django"}, "python manage.py test"),
        ({"manage.py": "import flask"}, None),
    ],
)
def test_the_test_command_needs_no_test_file(inspect, files, command):
    assert inspect(files).test_command == command


@pytest.mark.parametrize(
    ("files", "field", "value"),
    [
        ({"go.mod": "module shop"}, "languages", ["go"]),
        ({"package.json": "{}", "tsconfig.json": "{}"}, "languages", ["typescript"]),
        ({"requirements.txt": "black"}, "formatters", ["black"]),
        ({"Makefile": "test:\n\tpytest\n", "a.py": ""}, "setup_command", "pip install pytest"),
        ({"package.json": "{}", "jest.config.js": ""}, "test_frameworks", ["jest"]),
        ({"package.json": '{"scripts": {"start": "node w.js"}}'}, "entry_points", ["w.js"]),
        ({"setup.py": "setup(entry_points=['a = a:main'])", "a.py": ""}, "entry_points", ["a.py"]),
        ({"a.py": "", ".pylintrc": "[FORMAT]\nmax-line-length=110"}, "line_length", 110),
    ],
)
def test_a_manifest_is_enough(inspect, files, field, value):
    assert getattr(inspect(files), field) == value


def test_a_small_tool_with_no_tests_is_not_checked_beside_the_project(inspect):
    files = {f"m{number}.py": "" for number in range(9)} | {"test_a.py": "def test_a(): pass"}
    assert inspect(files | {"tool/go.mod": "module a", "tool/a.go": ""}).test_command == PYTEST


@pytest.mark.parametrize(
    ("source", "sections", "length"),
    [
        ("a.go", {"*": 120, "*.py": 79}, 120),
        ("a.ts", {"*": 80, "*.{js,ts}": 120}, 120),
        ("src/main/A.java", {"*.java": 140}, 140),
        ("src/a/b.rb", {"src/**/*.rb": 90, "lib/**.rb": 70}, 90),
        ("a.go", {"*": 120, "*.go": "off"}, None),
        ("a.go", {"{a,b}" * 80: 50}, None),
    ],
)
def test_editorconfig_is_read_for_the_main_language(inspect, source, sections, length):
    text = "".join(f"[{glob}]\nmax_line_length = {value}\n" for glob, value in sections.items())
    assert inspect({source: "", ".editorconfig": text}).line_length == length
