"""The names that a file defines for others to use. Nothing inside a function counts."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from agents.adapters.syntax.parsing import grammar_of, line_of, parse

_MOST_SYMBOLS = 400
_DEEPEST = 12
_NAME = re.compile(r"[\w$]{1,80}[?!]?")

# Node types, of all the grammars together, that have a name and members.
_OWNERS = {
    *("class", "class_definition", "class_declaration", "abstract_class_declaration"),
    *("class_specifier", "struct_specifier", "struct_declaration", "record_declaration"),
    *("interface_declaration", "enum_declaration", "trait_declaration", "trait_item", "module"),
}
# Node types that have a name and no members.
_LEAVES = {
    *("function_definition", "function_declaration", "generator_function_declaration"),
    *("function_item", "function_signature_item", "function_signature", "method"),
    *("singleton_method", "method_definition", "method_declaration", "macro_definition"),
    *("struct_item", "enum_item", "union_item", "type_item", "const_item", "static_item"),
    *("type_spec", "type_alias", "const_spec", "type_alias_declaration", "type_definition"),
    *("enum_specifier", "annotation_type_declaration", "preproc_function_def"),
    *("variable_declarator", "assignment", "assignment_expression", "declaration"),
}
# Node types that have no name, and only hold other nodes.
_WRAPPERS = {
    *("block", "body_statement", "class_body", "interface_body", "enum_body", "declaration_list"),
    *("enum_body_declarations", "field_declaration_list", "decorated_definition"),
    *("export_statement", "ambient_declaration", "lexical_declaration", "variable_declaration"),
    *("expression_statement", "type_declaration", "const_declaration", "singleton_class"),
    *("namespace_definition", "namespace_declaration", "internal_module", "statement_block"),
    *("compound_statement", "template_declaration", "linkage_specification", "impl_item"),
    *("preproc_if", "preproc_ifdef", "preproc_else", "if_statement", "else_clause", "ERROR"),
    "file_scoped_namespace_declaration",
}
_FUNCTION_VALUES = {"arrow_function", "function_expression", "class"}


class Symbol(NamedTuple):
    name: str
    line: int
    owner: str = ""  # The class or type that it is a member of.


def symbols_in(path: str, source: bytes) -> list[Symbol]:
    """A file's symbols, in its order. Empty for a language that has no grammar here."""
    grammar = grammar_of(path)
    root = parse(grammar, source) if grammar else None
    if root is None:
        return []
    first: dict[tuple[str, str], Symbol] = {}  # Overloads count once.
    for symbol in islice(_within(root, source, "", 0), _MOST_SYMBOLS):
        first.setdefault((symbol.owner, symbol.name), symbol)
    return list(first.values())


def _within(parent: Node, source: bytes, owner: str, depth: int) -> Iterator[Symbol]:
    if depth > _DEEPEST:
        return
    for node in parent.named_children:
        kind = node.type
        if kind in _WRAPPERS:
            implemented = node.child_by_field_name("type") if kind == "impl_item" else None
            yield from _within(node, source, _type_name(implemented, source) or owner, depth + 1)
        elif kind in _OWNERS:
            if (body := node.child_by_field_name("body")) and (named := _name_node(node)):
                name = _last_word(named, source)
                yield from [Symbol(name, line_of(named))] if name else []
                yield from _within(body, source, name, depth + 1)
        elif kind in _LEAVES and (named := _name_node(node)):
            name = _last_word(named, source)
            if name and _is_definition(node, name, owner):
                receiver = node.child_by_field_name("receiver")
                yield Symbol(name, line_of(named), _type_name(receiver, source) or owner)


def _name_node(node: Node) -> Node | None:
    """In C a name lies at the bottom of its declarators: pointer, function, name."""
    named = node.child_by_field_name("name") or node.child_by_field_name("left")
    while named is None and (inner := node.child_by_field_name("declarator")):
        node = inner
        named = node if node.type.endswith(("identifier", "name")) else None
    return named


def _is_definition(node: Node, name: str, owner: str) -> bool:
    """A variable counts as a symbol only if it is a constant, an export or a function."""
    if node.type == "declaration":
        declarator = node.child_by_field_name("declarator")
        return declarator is not None and declarator.type == "function_declarator"
    if node.type not in ("variable_declarator", "assignment", "assignment_expression"):
        return True
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    statement = node.parent and node.parent.parent
    return (
        (name.isupper() and not owner)
        or (value is not None and value.type in _FUNCTION_VALUES)
        or (statement is not None and statement.type == "export_statement")
    )


def _last_word(node: Node, source: bytes) -> str:
    """`run` for `Server::run` and for `Server.prototype.run`."""
    words = _NAME.findall(_text(node, source))
    return words[-1] if words else ""


def _type_name(node: Node | None, source: bytes) -> str:
    """`Queue` for Rust's `Queue<T>` and for Go's `(q *Queue[T])`."""
    words = _NAME.findall(re.split(r"[<\[]", _text(node, source))[0]) if node else []
    return words[-1] if words else ""


def _text(node: Node, source: bytes) -> str:
    return source[node.start_byte : min(node.end_byte, node.start_byte + 300)].decode(
        errors="replace"
    )
