"""Which folders hold a repository's own projects."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable

from agents.adapters.context.files import RepositoryFiles

_BORROWED = re.compile(
    r"(^|/)(vendor(ed)?|third[-_]?party|bower_components|site-packages|testdata|fixtures)/"
)
_ASIDE = re.compile(
    r"""(^|/)(
        [._][^/]* | [^/]*\{\{[^/]*
      | ([^/]*[-_])?(examples?|samples?|demos?|fixtures?|templates?|playgrounds?)
      | (example|sample|demo)[-_]?(app|project|site)s?
      | tests? | specs? | e2e | test[-_]?(data|cases|projects) | fuzz | bench(es|marks?)?
      | docs? | tutorials? | website | external | deps | dist | target
    )/""",
    re.VERBOSE | re.IGNORECASE,
)
_MOST_MEMBERS = 500


def is_borrowed(path: str) -> bool:
    """Whether the repository only carries the file: other people's code, or data for tests."""
    return bool(_BORROWED.search(path))


def is_aside(path: str) -> bool:
    """Whether the file lies among examples, fixtures, documentation or other people's code."""
    return is_borrowed(path) or bool(_ASIDE.search(path))


def matches(directory: str, globs: Iterable[str]) -> bool:
    """By a workspace's list of members, in which `!` takes folders out again."""
    verdict = False
    for glob in globs:
        if fnmatch.fnmatchcase(directory, posixpath.normpath(glob.removeprefix("!"))):
            verdict = not glob.startswith("!")
    return verdict


def workspace_members(files: RepositoryFiles, manifest: str, globs: list[str]) -> list[str]:
    paths = [path for path in files.named(manifest) if not is_aside(path)] if globs else []
    folders = filter(None, map(posixpath.dirname, paths))
    return [folder for folder in folders if matches(folder, globs)][:_MOST_MEMBERS]
