"""The line length that .editorconfig sets for one file."""

import posixpath
import re
from fnmatch import fnmatchcase

from agents.adapters.context.files import RepositoryFiles, column_count, table

_CHOICE = re.compile(r"\{([^{}]*)\}")
_LONGEST_GLOB = 500
_MOST_GLOBS = 200


def editor_line_length(files: RepositoryFiles, path: str) -> int | None:
    """The file's maximum line length. The last matching section wins, even if it says `off`."""
    sections = files.ini(".editorconfig")
    for glob in list(reversed(sections))[:_MOST_GLOBS]:
        length = table(sections, glob).get("max_line_length")
        if length is not None and _matches(path, glob[:_LONGEST_GLOB]):
            return column_count(re.split("[#;]", length)[0])
    return None


def _matches(path: str, glob: str) -> bool:
    return any(
        fnmatchcase(path if "/" in each else posixpath.basename(path), each.removeprefix("/"))
        for each in _expand_braces(glob.replace("**/", "{,*/}"))
    )


def _expand_braces(glob: str) -> list[str]:
    """Expand the braces of `*.{js,ts}`. The result also holds the partly expanded globs."""
    globs = [glob]
    for each in globs:  # It grows as choices are made.
        if len(globs) < _MOST_GLOBS and (choice := _CHOICE.search(each)):
            before, after = each[: choice.start()], each[choice.end() :]
            globs += [before + word.strip() + after for word in choice[1].split(",")]
    return globs
