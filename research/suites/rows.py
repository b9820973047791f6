"""Converts between an instance and its row in SWE-bench's format."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents.refusals import Refusal
from agents.text.cleaning import headline, storable
from agents.text.decoding import without_mark
from research.suites.instances import BadRow, Instance

_FILLED = ("instance_id", "repo", "base_commit", "problem_statement", "FAIL_TO_PASS")
# A misspelt field would otherwise change the score without a word.
_PRESENT = ("patch", "test_patch", "PASS_TO_PASS")
_OPTIONAL = ("setup_command", "test_command", "image", "version", "created_at")
_COLUMNS = {name.lower().replace("_", ""): name for name in (*_FILLED, *_PRESENT, *_OPTIONAL)}
_LONGEST_ID = 200
_ADDRESS = re.compile(r"\w[\w+.-]*://.+|[\w.-]+@[\w.-]+:.+")


def read_row(number: int, row: object, folder: Path) -> Instance | BadRow:
    """The instance that a row describes. A relative `repo` starts from `folder`."""
    name = ""
    try:
        values = _by_column(row)
        name = headline(storable(_text(values, "instance_id")), _LONGEST_ID)
        return _instance(number, values, folder)
    except Refusal as refusal:
        return bad_row(number, name, str(refusal))


def bad_row(number: int, instance_id: str, problem: str) -> BadRow:
    where = f"Row {number} ({instance_id})" if instance_id else f"Row {number}"
    return BadRow(number, instance_id, storable(f"{where} {problem}"))


def write_row(instance: Instance) -> dict[str, str]:
    """An instance's row. As in SWE-bench all values are text, so each column has one type."""
    return {
        "instance_id": instance.instance_id,
        "repo": instance.repo,
        "base_commit": instance.base_commit,
        "problem_statement": instance.problem_statement,
        "hints_text": "",
        "created_at": instance.created_at,
        "version": instance.version,
        "environment_setup_commit": instance.base_commit,
        "patch": instance.patch,
        "test_patch": instance.test_patch,
        "FAIL_TO_PASS": json.dumps(instance.fail_to_pass),
        "PASS_TO_PASS": json.dumps(instance.pass_to_pass),
        "setup_command": "none" if instance.setup_command == "" else instance.setup_command or "",
        "test_command": instance.test_command or "",
        "image": instance.image,
    }


def _by_column(row: object) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise Refusal("is not an object: write each instance as {...} with its columns.")
    values: dict[str, Any] = {}
    for key, value in row.items():
        if column := _COLUMNS.get(re.sub(r"[\s_-]", "", without_mark(str(key)).lower())):
            if value is not None and values.get(column) not in (None, value):
                raise Refusal(f"has the column {column} in two spellings: keep one.")
            values[column] = values.get(column) if value is None else value
    return values


def _instance(number: int, values: dict[str, Any], folder: Path) -> Instance:
    if missing := [column for column in (*_FILLED, *_PRESENT) if column not in values]:
        columns = "columns" if missing[1:] else "column"
        raise Refusal(f"lacks the {columns} {', '.join(missing)}: add what is missing.")
    name, repo, commit, statement = (_filled(values, column) for column in _FILLED[:4])
    if len(name) > _LONGEST_ID or not name.isprintable():
        raise Refusal(f"needs an instance_id of one line and at most {_LONGEST_ID} characters.")
    if not re.fullmatch(r"\w[\w./+~^-]{0,199}", commit):
        raise Refusal(f"has the base_commit {headline(commit)!r}: give a commit's id.")
    if not (fail_to_pass := _tests(values, "FAIL_TO_PASS")):
        raise Refusal("has no test in FAIL_TO_PASS, so doing nothing would resolve it: name one.")
    setup = _line(values, "setup_command")
    return Instance(
        instance_id=name,
        repo=_locate(repo, folder),
        base_commit=commit,
        problem_statement=statement,
        patch=_text(values, "patch"),
        test_patch=_text(values, "test_patch"),
        fail_to_pass=fail_to_pass,
        pass_to_pass=_tests(values, "PASS_TO_PASS"),
        setup_command="" if setup.lower() == "none" else setup or None,
        test_command=_line(values, "test_command") or None,
        image=_line(values, "image"),
        version=_line(values, "version"),
        created_at=_line(values, "created_at"),
        row=number,
    )


def _text(values: dict[str, Any], column: str) -> str:
    value = values.get(column)
    if isinstance(value, list | dict | bool):
        raise Refusal(f"has a {column} that is not text: put it in quotes.")
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    return _valid("" if value is None else str(value), column)


def _valid(text: str, column: str) -> str:
    if storable(text) != text:
        raise Refusal(f"has a NUL or bytes that are not UTF-8 in {column}: save it as UTF-8.")
    return text


def _line(values: dict[str, Any], column: str) -> str:
    return _text(values, column).replace("\r\n", "\n").strip()


def _filled(values: dict[str, Any], column: str) -> str:
    if not (text := _line(values, column)):
        raise Refusal(f"has an empty {column}: fill it in.")
    return text


def _tests(values: dict[str, Any], column: str) -> tuple[str, ...]:
    tests = values[column]
    if tests is None or isinstance(tests, str | bytes):
        try:
            tests = json.loads(_line(values, column) or "[]")
        except (ValueError, RecursionError):
            tests = None
    if not isinstance(tests, list) or not all(isinstance(test, str) for test in tests):
        raise Refusal(
            f"has a {column} that is no list of tests: "
            'write ["test_a.py::test_b"], as a list or as JSON text.'
        )
    return tuple(dict.fromkeys(_valid(test.strip(), column) for test in tests if test.strip()))


def _locate(repo: str, folder: Path) -> str:
    """Where a row's `repo` is. An existing folder wins over a GitHub repository of that name."""
    if _ADDRESS.fullmatch(repo):
        return repo
    path = os.path.expanduser(repo)
    for start in (folder, Path.cwd()):
        if os.path.isdir(start / path):
            return os.path.realpath(start / path)
    return os.path.abspath(folder / path) if repo.startswith((".", "/", "~")) else repo
