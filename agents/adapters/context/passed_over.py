"""The tests that the detected test command leaves out, so that the gate can name them."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agents.adapters.context.files import RepositoryFiles, printable
from agents.adapters.context.folders import is_vendored
from agents.adapters.context.languages import language_of
from agents.adapters.context.node import tests_that_cannot_run
from agents.adapters.context.projects import Project, covers
from agents.adapters.context.test_files import is_test_file

_LANGUAGES_BY_MANIFEST = {
    **dict.fromkeys(("pyproject.toml", "setup.py", "requirements.txt", "manage.py"), ("python",)),
    **dict.fromkeys(("pom.xml", "build.gradle", "build.gradle.kts"), ("java", "kotlin", "scala")),
    "package.json": ("javascript", "typescript"),
    "go.mod": ("go",),
    "Cargo.toml": ("rust",),
    "Gemfile": ("ruby",),
    "Makefile": ("c", "c++"),
    "CMakeLists.txt": ("c", "c++"),
    "composer.json": ("php",),
    "mix.exs": ("elixir",),
    "pubspec.yaml": ("dart",),
    "Package.swift": ("swift",),
}
_PROSE = (".md", ".rst", ".adoc")


@dataclass(frozen=True)
class PassedOver:
    folder: str
    languages: Sequence[str]
    reason: str

    def concerns(self, path: str) -> bool:
        is_inside = not self.folder or path.startswith(f"{self.folder}/")
        return (
            is_inside and language_of(path) in ("", *self.languages) and not path.endswith(_PROSE)
        )


def find_passed_over(files: RepositoryFiles, checked: list[Project]) -> list[PassedOver]:
    """Find the tests that no command runs. `checked` are the projects whose commands run."""
    tested = [project for project in checked if project.findings.is_tested]
    manifests = [path for path in files.named(*_LANGUAGES_BY_MANIFEST) if not is_vendored(path)]
    projects = {
        (folder, _LANGUAGES_BY_MANIFEST[name]) for folder, name in map(posixpath.split, manifests)
    }
    return [
        PassedOver(folder, languages, printable(reason))
        for folder, languages in sorted(projects)
        for reason in _reasons(files.within(folder), folder, languages, tested)
    ]


def _reasons(
    files: RepositoryFiles, folder: str, languages: Sequence[str], tested: list[Project]
) -> Iterator[str]:
    place = f"{folder}/" if folder else "the top folder"
    if "javascript" in languages and (scripts := tests_that_cannot_run(files)):
        yield (
            f"These test scripts of {place} did not run, since they need a browser or the network, "
            f"or rewrite files: {', '.join(scripts)[:200]}."
        )
    elif not any(_runs_tests_of(each, folder, languages) for each in tested) and _has_own_tests(
        files, languages
    ):
        yield f"The test command leaves out the {languages[0]} tests in {place}."


def _has_own_tests(files: RepositoryFiles, languages: Sequence[str]) -> bool:
    """Whether the project has tests other than those of the projects in its folders."""
    names = [name for name, its in _LANGUAGES_BY_MANIFEST.items() if its == languages]
    folders = map(posixpath.dirname, files.named(*names))
    below = tuple(f"{folder}/" for folder in folders if folder and not is_test_file(f"{folder}/"))
    sources = (path for path in files.paths if language_of(path) in languages)
    return any(is_test_file(path) and not path.startswith(below) for path in sources)


def _runs_tests_of(project: Project, folder: str, languages: Sequence[str]) -> bool:
    findings = project.findings
    is_inside = not project.folder or f"{folder}/".startswith(f"{project.folder}/")
    if findings.test_command and findings.test_command.startswith("make ") and is_inside:
        return True  # A target may run anything below it.
    if {*languages}.isdisjoint(findings.languages):
        return False
    if project.folder == folder:
        return True
    left_out = (posixpath.join(project.folder, path) for path in findings.left_out)
    return covers(project.folder, findings, folder) and not any(
        path.startswith(f"{folder}/") for path in left_out
    )
