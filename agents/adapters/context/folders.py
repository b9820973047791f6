"""Which folders hold a repository's own projects."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable

from agents.adapters.context.files import RepositoryFiles

_VENDORED = re.compile(
    r"(^|/)(vendor(ed)?|third[-_]?party|bower_components|site-packages|testdata|fixtures)/"
)
_AUXILIARY = re.compile(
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


def is_vendored(path: str) -> bool:
    """Whether the file is third-party code or test data."""
    return bool(_VENDORED.search(path))


def is_auxiliary(path: str) -> bool:
    """Whether the file is an example, a fixture, documentation or third-party code."""
    return is_vendored(path) or bool(_AUXILIARY.search(path))


def matches(directory: str, globs: Iterable[str]) -> bool:
    """Whether a workspace's member globs select the folder. `!` excludes folders again."""
    verdict = False
    for glob in globs:
        if fnmatch.fnmatchcase(directory, posixpath.normpath(glob.removeprefix("!"))):
            verdict = not glob.startswith("!")
    return verdict


def workspace_members(files: RepositoryFiles, manifest: str, globs: list[str]) -> list[str]:
    paths = [path for path in files.named(manifest) if not is_auxiliary(path)] if globs else []
    folders = filter(None, map(posixpath.dirname, paths))
    return [folder for folder in folders if matches(folder, globs)][:_MOST_MEMBERS]
