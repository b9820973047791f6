"""A source file line by line: its functions and imports, and the names that each line holds."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tree_sitter import Node

from agents.adapters.syntax.constructs import (
    FUNCTIONS,
    OWNERS,
    attributes_of,
    bound_by,
    imported_names,
    is_comment,
    is_import,
    is_member,
    is_name,
    is_test_item,
    name_of,
    statements_of,
    text_of,
)
from agents.adapters.syntax.parsing import grammar_of, last_line_of, line_of, parse

# For a language that has no grammar here.
_COMMENT_LINE = re.compile(rb"^[ \t]*(?:(?:#+|\*|--)(?:[ \t].*)?|(?:#!|//|/\*|\*/|<!--).*)$", re.M)
_NOT_A_NEWLINE = re.compile(rb"[^\n]")
_TIME_LIMIT_SECONDS = 3


class TooIntricate(Exception):
    """Reading the file takes too long, as it does if it is nested thousands deep."""


@dataclass(frozen=True, eq=False)
class Function:
    node: Node
    name: str  # Empty for a callback.
    owner: str
    lines: range  # With its decorators.
    body_line: int  # The lines before this one are its signature.


@dataclass(frozen=True)
class Import:
    """An import, or a statement that only exports names."""

    node: Node
    names: frozenset[str]

    @property
    def lines(self) -> range:
        return range(line_of(self.node), last_line_of(self.node) + 1)

    @property
    def text(self) -> bytes:
        return text_of(self.node)


class Outline:
    """Lines count from 1. A member's name begins with a dot. Only outermost functions are listed.

    The inside of a function is known only once it has been opened.
    """

    def __init__(self, path: str, source: bytes) -> None:
        self.source = source
        self.lines = [b"", *re.findall(rb"[^\n]*\n|[^\n]+", source)]
        self.grammar = grammar_of(path)
        self.functions: list[Function] = []
        self.imports: list[Import] = []
        self.values: dict[int, Node] = {}  # What a line outside the functions assigns.
        self.starts: set[int] = set()  # The first lines of the file's and its classes' statements.
        self.frames: set[int] = set()  # The first and last lines of classes that hold functions.
        self._used: dict[int, set[str]] = defaultdict(set)
        self._defined: dict[int, set[str]] = defaultdict(set)
        self._code = bytearray(source)
        self._deadline = time.thread_time() + _TIME_LIMIT_SECONDS
        self._offsets = [0]
        for line in self.lines:
            self._offsets.append(self._offsets[-1] + len(line))
        if root := parse(self.grammar, source) if self.grammar else None:
            self._read_outside(root)
        else:
            self.grammar = None
            for comment in _COMMENT_LINE.finditer(source):
                self._blank(*comment.span())

    def code(self, line: int) -> bytes:
        """The line without its comments. Empty for an import and for a test."""
        return bytes(self._code[self._offsets[line] : self._offsets[line + 1]]).rstrip()

    def raw(self, lines: Iterable[int]) -> bytes:
        return b"".join(self.lines[line].removesuffix(b"\n") + b"\n" for line in lines)

    def used(self, lines: Iterable[int]) -> set[str]:
        return {name for line in lines for name in self._used.get(line, ())}

    def defined(self, lines: Iterable[int]) -> set[str]:
        return {name for line in lines for name in self._defined.get(line, ())}

    @property
    def all_lines(self) -> range:
        return range(1, len(self.lines))

    def open(self, function: Function) -> None:
        pending = [(function.node, False)]
        while pending:
            pending += self._read(*pending.pop())

    def _read_outside(self, root: Node) -> None:
        self.starts.update(map(line_of, root.named_children))
        pending: list[tuple[Node, bool, Node | None]] = [(root, False, None)]
        while pending:
            node, binds, owner = pending.pop()
            if is_test_item(node):
                self._blank(min(n.start_byte for n in (node, *attributes_of(node))), node.end_byte)
            elif is_import(node):
                self._blank(node.start_byte, node.end_byte)
                self.imports += (Import(*each) for each in imported_names(node))
            elif not (node.type in FUNCTIONS and self._add_function(node, owner)):
                value = node.child_by_field_name("value") or node.child_by_field_name("right")
                if value and node.type in ("assignment", "variable_declarator"):
                    self.values[line_of(node)] = value
                owner = node if node.type in OWNERS else owner
                pending += ((*each, owner) for each in reversed(self._read(node, binds)))

    def _read(self, node: Node, binds: bool) -> list[tuple[Node, bool]]:
        """Take note of a node, and return its children, each with whether it defines names."""
        if is_comment(node):
            self._blank(node.start_byte, node.end_byte)
            return []
        if is_name(node):
            if time.thread_time() > self._deadline:
                raise TooIntricate
            name = "." * is_member(node) + text_of(node).decode(errors="replace").lstrip("@")
            self._used[line_of(node)].add(name)
            if binds:
                self._defined[line_of(node)].add(name)
            return []
        bound = bound_by(node, binds=binds)
        return [(child, child.id in bound) for child in node.named_children]

    def _add_function(self, node: Node, owner: Node | None) -> bool:
        """False for one that only wraps others, as a module's closure does, or has no own lines."""
        if not node.child_by_field_name("body"):
            return False
        name, statements = name_of(node), statements_of(node)
        inner = sum(each.type == "function_declaration" for each in statements)
        is_wrapper = not node.child_by_field_name("name") and inner > bool(name)
        first = min(map(line_of, (node, *attributes_of(node))))
        is_beside_another = bool(self.functions) and first in self.functions[-1].lines
        if is_wrapper or is_beside_another or (not name and first == last_line_of(node)):
            return False
        receiver = node.child_by_field_name("receiver")
        owned_by = name_of(owner) if owner else ""
        if receiver:  # Go's `(q *Queue)`.
            owned_by = text_of(receiver).split()[-1].strip(b"(*)").decode(errors="replace")
        lines = range(first, last_line_of(node) + 1)
        body_line = line_of(statements[0]) if statements else lines.stop
        self.functions.append(Function(node, name, owned_by, lines, body_line))
        self._defined[line_of(node)].update(filter(None, [name]))
        if owner and line_of(owner) not in self.frames:
            members = statements_of(owner)
            self.starts.update(map(line_of, members))
            begins = min(map(line_of, (owner, *attributes_of(owner))))
            self.frames.update(range(begins, min(map(line_of, members), default=begins)))
        return True

    def _blank(self, start: int, end: int) -> None:
        self._code[start:end] = _NOT_A_NEWLINE.sub(b" ", self.source[start:end])
