"""All of a tree's .gitattributes files as one file, which outranks those in a work tree.

Before version 2.40, git cannot be told to take attributes from a commit. But `info/attributes`
outranks every .gitattributes, so a commit's rules are copied there.
"""

import codecs
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

FILE_NAME = ".gitattributes"
LFS = "lfs"  # The one filter whose work Daedalus does.
_CONVERSIONS = (b"text", b"crlf", b"eol", b"ident", b"working-tree-encoding", b"filter")
_MACRO = b"[attr]"
_RULE = re.compile(rb'[ \t\r]*(?:"((?:[^"\\]|\\.)*)"|([^# \t\r][^ \t\r]*))(.*)')
_NAME = re.compile(rb"(?<!\S)[-!]?([\w.][\w.-]*)")


@dataclass(frozen=True)
class PathAttributes:
    filter: str = ""
    encoding: str = ""
    newline: str = "\n"
    is_text: bool = False  # Then git stores it with LF, unless it looks binary.
    submodule: str = ""  # The one that it is in.

    @property
    def unapplied_filter(self) -> str:
        return "" if self.filter == LFS else self.filter

    @classmethod
    def parse(cls, filter: str, encoding: str, text: str, eol: str) -> Self:
        """Build the attributes from the values that `git check-attr` prints."""
        filter, encoding = (
            "" if value in ("set", "unset", "unspecified") else value
            for value in (filter, encoding)
        )
        is_text = text in ("set", "auto") or (text != "unset" and eol in ("lf", "crlf"))
        return cls(filter, encoding, "\r\n" if is_text and eol == "crlf" else "\n", is_text)


def under_filter(path: str, name: str, source: str = FILE_NAME) -> str:
    return (
        f"{path} cannot be committed: {source} puts it under the filter {name}, which "
        "Daedalus does not apply, so it would be stored unfiltered. A person must change this file."
    )


def into_submodule(path: str, submodule: str) -> str:
    return (
        f"{path} cannot be committed: the submodule {submodule} is another repository, of which "
        "this one only names a commit. A change to it needs a task in that repository."
    )


def unconverted_below(folder: bytes) -> bytes:
    """A rule by which git takes a folder's files byte for byte."""
    return b'"%s" -text -ident -working-tree-encoding\n' % _below(folder, b"*")


def merged_attributes(files: Mapping[bytes, bytes]) -> bytes:
    """Merge .gitattributes files, given by path. Empty if none of them converts anything."""
    rules, names = [], set()
    for path in sorted(files, key=lambda path: (path.count(b"/"), path)):  # Later rules win.
        folder = posixpath.dirname(path)
        for line in files[path].removeprefix(codecs.BOM_UTF8).split(b"\n"):
            if not (rule := _RULE.match(line)):
                continue
            pattern = _escaped(rule[2]) if rule[1] is None else rule[1]
            if not folder or not pattern.startswith((b"!", _MACRO)):  # git ignores those there.
                rules.append(b'"%s" %s' % (_below(folder, pattern), rule[3]))
                names.update(_NAME.findall(rule[3]))
    if names.isdisjoint(_CONVERSIONS):
        return b""
    # Or a work tree's file could define one of the names as a macro that converts.
    no_macros = [_MACRO + name for name in sorted(names)]
    reset = b"* " + b" ".join(b"!" + name for name in _CONVERSIONS)
    return b"\n".join([*no_macros, _MACRO + b"binary -diff -merge -text", reset, *rules, b""])


def _below(folder: bytes, pattern: bytes) -> bytes:
    """Rewrite a pattern from the file in `folder` so that it means the same at the root."""
    if not folder:
        return pattern
    literal = _escaped(re.sub(rb"[*?[\\]", rb"\\\g<0>", folder))
    is_anchored = b"/" in pattern.removesuffix(b"/")
    return b"/%s/%s" % (literal, pattern.removeprefix(b"/") if is_anchored else b"**/" + pattern)


def _escaped(text: bytes) -> bytes:
    return re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], text)
