"""Which grammar reads a file, and a parse that ends in time whatever the file holds."""

import importlib
import posixpath
import time
from functools import cache

from tree_sitter import Language, Node, Parser

_SUFFIXES = {
    "c": ".c",
    "c_sharp": ".cs",
    "cpp": ".cc .cpp .cxx .h .hh .hpp .hxx",  # A .h may be either, and C++ reads nearly all C.
    "go": ".go",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs",
    "php": ".php",
    "python": ".py .pyi",
    "ruby": ".rb .rake .gemspec",
    "rust": ".rs",
    "tsx": ".tsx",
    "typescript": ".ts .mts .cts",
}
_GRAMMARS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
# These packages hold more than one grammar.
_SHARED = {"php": "php", "tsx": "typescript", "typescript": "typescript"}
PACKAGES = {name: f"tree_sitter_{_SHARED.get(name, name)}" for name in _SUFFIXES}
_TIME_LIMIT_SECONDS = 2.0
_CHUNK_BYTES = 4096


def grammar_of(path: str) -> str | None:
    return _GRAMMARS.get(posixpath.splitext(path)[1].lower())


def parse(grammar: str, source: bytes) -> Node | None:
    """The syntax tree, or None if parsing takes too long, as it can with many errors."""
    deadline = time.thread_time() + _TIME_LIMIT_SECONDS
    late = False

    def read(offset: int, _point: object) -> bytes:
        nonlocal late
        late = late or time.thread_time() > deadline
        return b"" if late else source[offset : offset + _CHUNK_BYTES]

    tree = Parser(_language(grammar)).parse(read)
    return None if late else tree.root_node


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def last_line_of(node: Node) -> int:
    """A node may end with its newline, as a preprocessor's line does."""
    row, column = node.end_point
    return max(row + bool(column), line_of(node))


@cache
def _language(grammar: str) -> Language:
    package = importlib.import_module(f"tree_sitter_{_SHARED.get(grammar, grammar)}")
    loader = f"language_{grammar}" if grammar in _SHARED else "language"
    return Language(getattr(package, loader)())
