"""Set-up builds from the files before a change, so tests can pass on code that is gone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agents.adapters.context.test_files import is_test_file
from agents.text.cleaning import listing

STALE = "as set-up built it, without the change to"


class _Kind(NamedTuple):
    built: re.Pattern[str]  # Its first group is the folder that holds the sources.
    source: re.Pattern[str]


_KINDS = (
    _Kind(
        re.compile(r"().*\.(so|pyd|dylib|node|a)"),
        re.compile(r".*\.(c|cc|cpp|cxx|h|hpp|pyx|pxd|pxi|rs|f|f90|cu)"),
    ),
    _Kind(re.compile(r"().*(_pb2\.py|\.pb\.go|_pb\.js)"), re.compile(r".*\.proto")),
    # A package of a workspace, whose built files its neighbours import.
    _Kind(re.compile(r"(.+/)(dist|lib|build)/.*\.[cm]?js"), re.compile(r".*\.[cm]?[jt]sx?")),
)
# Other people's code, and the caches of tools that rebuild by themselves.
_NOT_OURS = re.compile(r"(^|/)(\.[^/]+|node_modules|site-packages|vendor|target)/")


def is_built_file(path: str) -> bool:
    return not _NOT_OURS.search(path) and any(kind.built.fullmatch(path) for kind in _KINDS)


def why_stale(not_rebuilt: Sequence[str], changed: Sequence[str]) -> str:
    """Why tests may have run on a stale build.

    Empty unless a built file's likely source changed.
    """
    pairs = [
        (built, source)
        for kind in _KINDS
        for built in not_rebuilt
        if (found := kind.built.fullmatch(built))
        for source in changed
        if source.startswith(found[1])
        and kind.source.fullmatch(source)
        and not is_test_file(source)
    ]
    if not pairs:
        return ""
    built, sources = (listing(sorted(set(names))) for names in zip(*pairs, strict=True))
    return f"The tests ran with {built} {STALE} {sources}. Put the build in the test command."
