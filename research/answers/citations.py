"""Finds the `path:line` citations in an answer, and passes over hosts, times, images and URLs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from agents.adapters.files.places import WORKSPACE_IN_SANDBOX

_LONGEST_NAME = 400
_MOST_SUGGESTED = 3
_SPAN = r"L?([0-9]{1,12})(?:[-\u2010-\u2014]L?([0-9]{1,12}))?"
_WHOLE = r"(?![A-Za-z0-9]|\.[0-9])"  # Or it is a version, or a tag such as python:3.12.
_FIRST_SPAN = re.compile(rf"(?<=\S)(?::|#(?=L))(?>{_SPAN}){_WHOLE}")
_NEXT_SPAN = re.compile(rf",(?>{_SPAN}){_WHOLE}")
# A name begins where no other goes on. Chinese and Japanese put no space before it.
_NAME_START = re.compile(r"(?:(?<![\w./\\@~+-])|(?<=[\u2e80-\ud7ff]))(?=\S)")
_WORD_BREAK = re.compile(r"[\s`\"'<>|,;=*:\u2014\u2018-\u201d\u3000-\u303f\uff08\uff0c]|\]\(")
_ESCAPE = re.compile(r"\\([_*\[\]()])")
_SUFFIX = re.compile(r"\.([A-Za-z]\w*)$")
_SOURCE_SUFFIXES = {
    *("c", "cc", "cfg", "cpp", "cs", "css", "go", "h", "hpp", "html", "ini", "java", "js", "json"),
    *("jsx", "kt", "md", "php", "py", "rb", "rs", "rst", "scala", "sh", "sql", "swift", "toml"),
    *("ts", "tsx", "txt", "vue", "xml", "yaml", "yml"),
}
# A name with such an ending is taken for a host's, unless it is a file, as .env.local may be.
_HOST_SUFFIXES = {
    *("ai", "app", "cloud", "co", "com", "dev", "example", "in", "internal", "io", "lan", "local"),
    *("localhost", "net", "org", "prod", "production", "staging", "svc", "test"),
}


@dataclass(frozen=True)
class Citation:
    start: int  # Where it stands in the answer's text.
    end: int
    path: str  # From the repository's root, if it names a file.
    first: int
    last: int
    problem: str = ""  # Why it does not hold.
    was_read: bool = False  # Whether a tool showed the researcher any of these lines.

    @property
    def lines(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"

    def __str__(self) -> str:
        return f"{self.path}:{self.lines}"


class FileNames:
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = set(paths)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self.paths):
            self._by_name[path.rpartition("/")[2]].append(path)
        self._folders = {path.partition("/")[0] for path in self.paths if "/" in path}
        own = {found[1] for name in self._by_name if (found := _SUFFIX.search(name))}
        self._suffixes = (own - _HOST_SUFFIXES) | _SOURCE_SUFFIXES

    def ending_in(self, name: str) -> list[str]:
        return [path for path in self.named_like(name) if path.endswith(f"/{name}")]

    def named_like(self, name: str) -> list[str]:
        return self._by_name.get(name.rpartition("/")[2], [])

    def could_be_a_file(self, name: str) -> bool:
        if "/" in name and name.partition("/")[0] in self._folders:
            return True
        suffix = _SUFFIX.search(name)
        return bool(suffix and suffix[1] in self._suffixes)


def find_citations(text: str, names: FileNames) -> Iterator[Citation]:
    """The citations in order. One that names no single file comes with its problem."""
    position = 0
    for tail in _FIRST_SPAN.finditer(text):
        if tail.start() < position:
            continue
        before = text[max(position, tail.start() - _LONGEST_NAME) : tail.start()]
        before = before.rpartition("\n")[2]
        name_part = before.rstrip("`*")  # As in `calc.py`:2.
        if not (named := _file_named(name_part, names, text.startswith("_", tail.end()))):
            continue
        length, path, problem = named
        closers = before[len(name_part) :]
        if not name_part[: len(name_part) - length].endswith(closers[::-1]):
            continue
        start = tail.start() - length - 2 * len(closers)
        span: re.Match[str] | None = tail
        while span:  # As in calc.py:2,7-9.
            position = span.end()
            yield Citation(start, position, path, int(span[1]), int(span[2] or span[1]), problem)
            start, span = position + 1, _NEXT_SPAN.match(text, position)


def _file_named(before: str, names: FileNames, emphasised: bool) -> tuple[int, str, str] | None:
    """How many characters at the end of `before` are a name, its file, and any problem."""
    if not before[-1:].strip() or "://" in before.split()[-1].rpartition("](")[2]:
        return None
    # Only the commit can tell where a name with spaces or brackets begins. The longest wins.
    written = [before[found.start() :] for found in _NAME_START.finditer(before)]
    if emphasised:
        written = [form for each in written for form in (each, each.lstrip("_"))]
    for each in written:
        for path in (each, _as_path(each), unquote(_as_path(each))):
            if path in names.paths:
                return len(each), path, ""
    for each in written:
        path = _as_path(each)
        if len(found := names.ending_in(path)) == 1 and not could_be_a_host(path):
            return len(each), found[0], ""
    word = _without_openers(_WORD_BREAK.split(before)[-1])
    path = _as_path(word)
    is_known = names.ending_in(path) and not could_be_a_host(path)
    return (len(word), path, _why(path, names)) if is_known or names.could_be_a_file(path) else None


def could_be_a_host(name: str) -> bool:
    """Whether the name may be a host's, as in redis:6379, even beside a script named redis."""
    return bool(re.fullmatch(r"[a-z0-9_-]+", name))


def _without_openers(word: str) -> str:
    """Strip opening brackets, but not those that the name closes, as in app/[id]/page.tsx."""
    for opener, closer in ("()", "[]", "{}"):
        while word.count(opener) > word.count(closer):
            word = word.partition(opener)[2]
    return word


def _as_path(written: str) -> str:
    return _ESCAPE.sub(r"\1", written).removeprefix(f"{WORKSPACE_IN_SANDBOX}/").removeprefix("./")


def _why(path: str, names: FileNames) -> str:
    similar = " or ".join(f"`{each}`" for each in names.named_like(path)[:_MOST_SUGGESTED])
    if names.ending_in(path):
        return f"several files have that name, such as {similar}"
    return "the commit has no such file" + (f", though it has {similar}" if similar else "")
