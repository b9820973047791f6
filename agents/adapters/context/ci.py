"""The services that run a repository's checks."""

import re

from agents.adapters.context.files import RepositoryFiles

# Each service, and how the paths of its settings begin.
_SERVICES = {
    "github-actions": (".github/workflows/",),
    "gitlab-ci": (".gitlab-ci.yml",),
    "jenkins": ("Jenkinsfile", ".jenkins/", "ci/Jenkinsfile", ".ci/Jenkinsfile"),
    "circleci": (".circleci/",),
    "travis": (".travis.yml",),
    "azure-pipelines": ("azure-pipelines.y", ".azure-pipelines"),
    "bitbucket-pipelines": ("bitbucket-pipelines.yml",),
    "buildkite": (".buildkite/",),
    "drone": (".drone.",),
    "woodpecker": (".woodpecker",),
    "gitea-actions": (".gitea/workflows/",),
    "forgejo-actions": (".forgejo/workflows/",),
    "appveyor": ("appveyor.yml", ".appveyor.yml"),
    "cirrus": (".cirrus.",),
    "teamcity": (".teamcity/",),
    "semaphore": (".semaphore/",),
    "cloud-build": ("cloudbuild.y",),
    "codebuild": ("buildspec.y",),
    "sourcehut": (".builds/", ".build.yml"),
}
_MOST_FILES_READ = 40
_KEY = re.compile(r"^[\s-]*(?:(?:run|script|command): +)?")
_CHANGES_FOLDER = re.compile(r"working[-_]directory|\bcd\s")
_LONGEST_LINE = 1000


def find_ci(files: RepositoryFiles) -> list[str]:
    return [name for name, starts in _SERVICES.items() if files.starting(*starts)]


def ci_lines(files: RepositoryFiles) -> list[str]:
    """CI lines that may be commands. Empty if CI changes folder, which puts them all in doubt."""
    text = ci_text(files).replace("\\\n", " ")
    lines = [] if _CHANGES_FOLDER.search(text) else text.splitlines()
    commands = (
        _KEY.sub("", line) for line in lines if "test" in line and len(line) < _LONGEST_LINE
    )
    return [part.strip() for line in commands for part in re.split(r"&&|[;|]|\s\d?>", line)]


def ci_text(files: RepositoryFiles) -> str:
    """The CI settings as plain text, in which to look for the name of a tool."""
    paths = files.starting(*(start for starts in _SERVICES.values() for start in starts))
    return "\n".join(files.text(path, 100_000) for path in paths[:_MOST_FILES_READ])
