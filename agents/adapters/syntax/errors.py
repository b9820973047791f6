"""Syntax errors as tree-sitter sees them.

Its grammars lag behind their languages and know no macros, so valid code can look broken to them.
Brackets that do not pair up are the stronger sign.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from agents.adapters.syntax.parsing import line_of, parse

_SIDES = {
    **dict.fromkeys(("{", "${", "#{"), ("{", 1)),
    "(": ("(", 1),
    "[": ("[", 1),
    "#[": ("[", 1),
    "}": ("{", -1),
    ")": ("(", -1),
    "]": ("[", -1),
}


class Malformed(NamedTuple):
    description: str
    unpaired: bool


def first_error(grammar: str, source: bytes) -> Malformed | None:
    root = parse(grammar, source)
    if root is None or not root.has_error:
        return None
    node = root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    if node.is_missing:
        what = f"missing {node.type}" if node.is_named else f"missing `{node.type}`"
    else:
        text = source[node.start_byte : node.end_byte].decode(errors="replace").strip()
        what = f"cannot parse what begins with `{text.partition(chr(10))[0][:60]}`"
    return Malformed(f"{what} (line {line_of(node)})", _has_unpaired_brackets(root))


def _has_unpaired_brackets(root: Node) -> bool:
    depths: Counter[str] = Counter()
    for token in _tokens(root):
        if token.type in _SIDES and not token.is_missing:
            bracket, step = _SIDES[token.type]
            depths[bracket] += step
    return any(depths.values())


def _tokens(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count:
            pending += node.children
        else:
            yield node
