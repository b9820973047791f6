"""What a syntax node is, in all the grammars together: a function, an import, a definition."""

import re
from collections.abc import Iterator

from tree_sitter import Node

FUNCTIONS = {
    *("function_definition", "function_declaration", "generator_function_declaration"),
    *("function_expression", "generator_function", "arrow_function", "function_item"),
    *("method_definition", "method_declaration", "method", "singleton_method"),
    *("constructor_declaration", "accessor_declaration", "func_literal"),
}
OWNERS = {
    *("class", "class_definition", "class_declaration", "abstract_class_declaration"),
    *("class_specifier", "struct_specifier", "struct_declaration", "record_declaration"),
    *("interface_declaration", "enum_declaration", "trait_declaration", "trait_item"),
    *("impl_item", "mod_item", "module", "namespace_definition", "namespace_declaration"),
}
_BLOCKS = {
    *("block", "statement_block", "compound_statement", "constructor_body", "statement_list"),
    *("body_statement", "class_body", "interface_body", "enum_body", "declaration_list"),
    "field_declaration_list",
}
_IMPORTS = {
    *("import_statement", "import_from_statement", "future_import_statement", "php_tag"),
    *("import_declaration", "package_clause", "package_declaration", "preproc_include"),
    *("use_declaration", "extern_crate_declaration", "using_directive"),
    "namespace_use_declaration",
}
# Statements that are imports or exports by their words, and not by their type.
_MAY_BE_IMPORTS = {
    *("lexical_declaration", "variable_declaration", "expression_statement", "export_statement"),
    *("call", "mod_item", "if_statement", "try_statement", "namespace_definition"),
}
_LONGEST_IMPORT = 5000
_IMPORT_WORDS = re.compile(
    rb"""(?:
        (?:const|let|var)\s[\w$\s{},:]+=\s*require\([^()]+\)(?:\.\w+)*
      | require(?:_relative)?[ (]+["'][^"']+["']\)?
      | (?:module\.)?exports(?:\.\w+)?\s*=\s*(?!true|false|null)(?:[A-Za-z_$][\w$]*|\{[\w$\s,]*\})
      | (?:module\.)?exports\s*=\s*\{(?:\s*(?P<key>[\w$]+):\s*(?P=key)\s*,?)+\s*\}
      | export\s+(?:type\s+)?(?:\{[^{}]*\}|\*(?:\ as\ \w+)?)(?:\s*from\s*\S+)?
      | __all__\s*\+?=[\s\w"',()\[\]]+
      | (?:pub(?:\(\w+\))?\ )?(?:mod|namespace)\ [\w\\]+
      | try:(?:\s++(?:(?:from|import)\ .*+|except.*+|\w+\ =\ None.*+|pass))++
      | if\ (?:\w+\.)?TYPE_CHECKING:[\s\S]*
    );?""",
    re.VERBOSE,
)
_TEST_ATTRIBUTE = re.compile(rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?(?:test|bench)\b)")
_NAMES = ("identifier", "identifier_pattern", "constant", "instance_variable")
_DEFINING = re.compile(
    r"assignment|declarat|definition|_spec$|specifier|parameter|_item$|variant|enumerator|^for_"
    r"|range_clause|as_pattern$|^class$|^module$|catch|named_expression|let_condition|preproc_def"
    r"|property_signature|method_elem"
)
_DEFINING_FIELDS = ("left", "name", "pattern", "declarator", "alias", "property", "parameter")
_PATTERN = re.compile(r"pattern|^expression_list$|^variable_name$|assignment_list|^dotted_name$")
_MEMBER_FIELDS = ("attribute", "property", "field")


def text_of(node: Node) -> bytes:
    return node.text or b""


def is_comment(node: Node) -> bool:
    """Also for a docstring."""
    if node.type != "expression_statement":
        return node.type.endswith("comment")
    return node.named_child_count == 1 and node.named_children[0].type == "string"


def is_import(node: Node) -> bool:
    if node.type not in _MAY_BE_IMPORTS or node.end_byte - node.start_byte > _LONGEST_IMPORT:
        return node.type in _IMPORTS
    is_inner_call = node.type == "call" and node.parent and node.parent.parent
    return not is_inner_call and bool(_IMPORT_WORDS.fullmatch(text_of(node)))


def imported_names(node: Node) -> Iterator[tuple[Node, frozenset[str]]]:
    """The statement with the names in it, or each package of one of Go's lists."""
    below = list(_below(node))
    packages = [each for each in below if each.type == "import_spec"]
    for package in packages:
        named = package.child_by_field_name("name") or package
        words = re.findall(
            r"\w+", re.sub(r'[/.]v\d+"', "", text_of(named).decode(errors="replace"))
        )
        yield package, frozenset(words[-1:])
    if not packages:
        names = (text_of(each).decode(errors="replace") for each in below if is_name(each))
        yield node, frozenset(names) - {"require", "module", "exports"}


def _below(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def attributes_of(node: Node) -> Iterator[Node]:
    """The decorators, attributes or template heading that belong to a definition."""
    if node.parent and node.parent.type in ("decorated_definition", "template_declaration"):
        yield node.parent
    before = node.prev_named_sibling
    while before and before.type in ("attribute_item", "decorator"):
        yield before
        before = before.prev_named_sibling


def is_test_item(node: Node) -> bool:
    """Rust keeps tests beside the code."""
    if not node.type.endswith(("_item", "use_declaration")):
        return False
    return any(_TEST_ATTRIBUTE.match(text_of(each)) for each in attributes_of(node))


def is_name(node: Node) -> bool:
    return not node.child_count and (node.type.endswith(_NAMES) or node.type == "name")


def is_member(name: Node) -> bool:
    if name.type in ("property_identifier", "field_identifier", "instance_variable"):
        return True
    parent = name.parent
    if not parent or parent.type not in ("attribute", "keyword_argument", "field_access"):
        return False
    return any(parent.child_by_field_name(each) == name for each in ("name", *_MEMBER_FIELDS))


def bound_by(node: Node, *, binds: bool) -> set[int]:
    """The ids of the children that are being defined. The node itself is, if it `binds`."""
    kind = node.type
    if kind.endswith(("parameters", "typed_parameter")) or (binds and _PATTERN.search(kind)):
        return {child.id for child in node.named_children}
    fields = _DEFINING_FIELDS if _DEFINING.search(kind) or kind.startswith("import") else ()
    wanted = fields or (_MEMBER_FIELDS if binds else ())
    return {child.id for field in wanted for child in node.children_by_field_name(field)}


def name_of(node: Node) -> str:
    """A definition's name, which may be that of the variable or key that it is given to."""
    named = node.child_by_field_name("name")
    declarator = node
    while not named and (inner := declarator.child_by_field_name("declarator")):
        declarator = inner
        named = None if inner.type.endswith("declarator") else inner
    if not named and node.type == "impl_item":
        named = node.child_by_field_name("type")
    if not named and node.parent and re.search("assign|declarator|pair|field", node.parent.type):
        fields = map(node.parent.child_by_field_name, ("name", "left", "key", "property"))
        named = next(filter(None, fields), None)
    text = text_of(named).partition(b"<")[0].decode(errors="replace") if named else ""
    return "".join(re.findall(r"[\w$]+", text)[-1:])


def statements_of(node: Node) -> list[Node]:
    """The statements of a function's or a class's body. An expression counts as one."""
    body = node.child_by_field_name("body")
    found = [body] if body else []
    if body and body.type in _BLOCKS:
        found = [each for each in body.named_children if not is_comment(each)]
    if found and found[0].type == "statement_list":
        found = [each for each in found[0].named_children if not is_comment(each)]
    return found


def has_block(function: Node) -> bool:
    body = function.child_by_field_name("body")
    return bool(body and body.type in _BLOCKS)
