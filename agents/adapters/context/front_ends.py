"""Which front ends need no build after a change to a back end."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.adapters.context.files import RepositoryFiles, table
from agents.adapters.context.folders import matches
from agents.adapters.context.projects import Project
from agents.adapters.context.shell import in_folder

# For each kind of back end, the ending of its sources, and what would run or read them.
_BACK_ENDS = {
    "python": (
        ".py",
        r"\.py\b|\bpy[,}]|[{,]py\b|python|\b(?:uvx?|poetry|pdm|pipenv) |django-",
    ),
    "go": (".go", r"\.go['\"`]|\bgo[,}]|[{,]go\b|\b(?:tiny)?go (?:run|build|generate|tool)\b"),
    "ruby": (".rb", r"\.rb\b|\brb[,}]|[{,]rb\b|\b(?:ruby|bundle exec|rake|rails) "),
    "java": (".java", r"\.java\b|\b(?:java |mvnw?\b|gradlew?\b)"),
}
# A pattern or a style sheet that reaches out of its folder, or a script that starts a program.
_MAY_READ_ANYTHING = re.compile(
    r"\.\./[^\s'\"`]{0,200}\*|(?:@source |source\()['\"]\.\./\.\."
    r"|child_process|\bexeca\b|Bun\.spawn"
)
_RUNS_ANYTHING = re.compile(r"\b(?:make|just|task|docker|bash|sh)\s|\.sh\b|(?<![\w.])\.\.(?!\.)")
_IMPORT_FROM_ABOVE = re.compile(r"""\b(?:from|import|require)[\s(]{0,9}['"`](\.\./[^'"`]{0,200})""")
_READ_BY_BUILDS = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte|astro|s?css)$|(?:^|/)package\.json$")
_DELEGATES = re.compile(r"[^;&|]*(?:--filter|--workspace|-r |turbo )[^;&|]*")
_MOST_FILES = 3000


@dataclass(frozen=True)
class Build:
    """One project's part of the build command."""

    command: str
    folders: Sequence[str] = ()  # Where a front end's files are.
    blind_to: Sequence[str] = ()  # The endings of files that none of those files runs or names.

    def ignores(self, path: str) -> bool:
        is_inside = path.startswith(tuple(f"{folder}/" for folder in self.folders))
        return path.endswith(tuple(self.blind_to)) and not is_inside


def find_builds(files: RepositoryFiles, projects: Sequence[Project]) -> list[Build]:
    languages = {name for project in projects for name in project.findings.languages}
    back_ends = [_BACK_ENDS[name] for name in sorted(languages & _BACK_ENDS.keys())]
    builds = []
    for project in projects:
        if command := in_folder(project.folder, project.findings.build_command):
            is_node = "javascript" in project.findings.languages and "make " not in command
            folders = _folders(files, project) if is_node and back_ends else []
            builds.append(Build(command, folders, _blind_to(files, project, folders, back_ends)))
    return builds


def _folders(files: RepositoryFiles, project: Project) -> list[str]:
    """Empty for a package at the top, whose tools may scan every file, as Tailwind does."""
    if project.folder:
        return [project.folder]
    scripts = table(files.json("package.json"), "scripts")
    if not all(_DELEGATES.fullmatch(str(scripts[name])) for name in scripts if "build" in name):
        return []
    packages = (path.rpartition("/")[0] for path in files.named("package.json"))
    return [each for each in packages if each and matches(each, project.findings.members)]


def _blind_to(
    files: RepositoryFiles, project: Project, folders: list[str], back_ends: list[tuple[str, str]]
) -> list[str]:
    paths = list(filter(_READ_BY_BUILDS.search, files.starting(*(f"{f}/" for f in folders))))
    if not paths or len(paths) > _MOST_FILES:
        return []
    for path in paths if project.folder else [*paths, "package.json"]:
        if path.endswith("package.json"):
            text = str(files.json(path).get("scripts", ""))
            if _RUNS_ANYTHING.search(text):
                return []
        else:
            text = files.text(path)
        if _MAY_READ_ANYTHING.search(text) or _imports_from_outside(path, text, folders):
            return []
        back_ends = [(ending, sign) for ending, sign in back_ends if not re.search(sign, text)]
    return [ending for ending, _ in back_ends]


def _imports_from_outside(path: str, text: str, folders: list[str]) -> bool:
    """Whether a source imports code that is not searched, and so may run anything."""
    names = (name for name in _IMPORT_FROM_ABOVE.findall(text) if not name.endswith(".json"))
    places = (posixpath.normpath(f"{posixpath.dirname(path)}/{name}") for name in names)
    inside = tuple(f"{folder}/" for folder in folders)
    return not all(f"{place}/".startswith(inside) for place in places)
