"""The test runs that a repository itself declares, in tox or else in its CI."""

import posixpath
from dataclasses import dataclass

from agents.adapters.context.ci import ci_lines
from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.python.tox import base_environment, commands_of, words_of

_SELECTING = ("-m", "-k", "--ignore", "--deselect", "--ds", "-c")
_WITH_A_VALUE = (*_SELECTING, "--cov", "--cov-config", "--junitxml", "--rootdir", "--basetemp")


@dataclass(frozen=True)
class Suite:
    runs: list[list[str]]

    @property
    def pytest_runs(self) -> list[list[str]]:
        """The arguments of each run of pytest."""
        return [words[3:] for words in self.runs if words[:3] == ["python", "-m", "pytest"]]

    @property
    def unittest_run(self) -> list[str] | None:
        return next((words for words in self.runs if words[1:3] == ["-m", "unittest"]), None)

    @property
    def manage_run(self) -> list[str] | None:
        return next((words for words in self.runs if words[1].endswith("manage.py")), None)

    def pytest_paths(self, files: RepositoryFiles) -> list[str]:
        """The paths that the pytest runs name. Empty if one names none, and so looks everywhere."""
        named = [_paths(files, arguments) for arguments in self.pytest_runs]
        return sorted({path for paths in named for path in paths}) if all(named) else []

    @property
    def pytest_selection(self) -> list[str]:
        """The options that select tests or settings.

        Empty if runs differ: together they may run all.
        """
        if len({tuple(arguments) for arguments in self.pytest_runs}) != 1:
            return []
        arguments = self.pytest_runs[0]
        return [
            word
            for before, word in zip(["", *arguments], arguments, strict=False)
            if before in _SELECTING or word.partition("=")[0] in (*_SELECTING, "--doctest-modules")
        ]


def declared_suite(files: RepositoryFiles) -> Suite:
    for commands in (commands_of(base_environment(files)), map(words_of, ci_lines(files))):
        if runs := [run for words in commands if (run := _test_run(files, words))]:
            return Suite(runs)
    return Suite([])


def has_a_suite_at_the_top(files: RepositoryFiles) -> bool:
    """Whether the top folder has a declared suite, which makes it a project with no manifest."""
    has_tests = any(path.endswith(".py") for path in files.starting("tests/", "test/"))
    return has_tests and bool(declared_suite(files).runs)


def _test_run(files: RepositoryFiles, words: list[str]) -> list[str] | None:
    match words:
        case ["pytest" | "py.test", *arguments]:
            return ["python", "-m", "pytest", *arguments]
        case ["python", "-m", "pytest" | "unittest" | "django", *_]:
            return words if words[2] != "django" or words[3:4] == ["test"] else None
        case ["django-admin", "test", *_]:
            return ["python", "-m", "django", *words[1:]]
        case ["python", script, *arguments] | [script, *arguments]:
            script = posixpath.normpath(script)
            name = posixpath.basename(script)
            runs = name == "runtests.py" or (name == "manage.py" and arguments[:1] == ["test"])
            return ["python", script, *arguments] if runs and files.has(script) else None
    return None


def _paths(files: RepositoryFiles, arguments: list[str]) -> list[str]:
    pairs = zip(["", *arguments], arguments, strict=False)
    words = (posixpath.normpath(word) for before, word in pairs if before not in _WITH_A_VALUE)
    return [word for word in words if files.has(word) or files.starting(f"{word}/")]
