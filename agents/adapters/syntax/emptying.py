"""Edits that take a definition's behaviour away, and leave a file that still builds and loads.

A function returns at once, with nothing or a zero. Its body stays, so that no import or variable
becomes unused. It must not raise, or a test that calls it and asserts nothing would fail.
"""

import re
from collections.abc import Callable, Iterable

from tree_sitter import Node

from agents.adapters.syntax.constructs import has_block, statements_of, text_of
from agents.adapters.syntax.outline import Function, Outline

_NOTHING = {"python": "None", "javascript": "undefined", "ruby": "nil"}
# A constructor has to begin with the first of these. The others are no behaviour.
_STAYS = re.compile(
    rb"(?:super|this)\(|super\(?\)?\.__init__\("
    rb"|(?:pass|\.\.\.|return(?: (?:None|null|nil|undefined))?;?)\Z"
)
_PYTHON_PROTOCOLS = {
    **dict.fromkeys(("__str__", "__repr__", "__format__"), '""'),
    **dict.fromkeys(("__len__", "__hash__", "__int__", "__index__"), "0"),
    "__bool__": "False",
    "__iter__": "iter(())",
}
_PHP_ZEROS = {"int": "0", "float": "0.0", "string": "''", "bool": "false", "array": "[]"}
_TRAPS = {
    "rust": "if true { panic!() } ",
    "java": "if (true) throw new Error(); ",
    "c_sharp": "if (true) throw new System.Exception(); ",
    "cpp": "if (1) __builtin_trap(); ",
    "php": "if (true) throw new \\Error(); ",
}


def does_something(function: Function) -> bool:
    return _first_statement(function) is not None


def emptied(outline: Outline, function: Function) -> bytes | None:
    """The file in which the function does nothing. None if it has no other value to return."""
    first = _first_statement(function)
    if not (first and outline.grammar) or (value := _ZEROS[outline.grammar](function)) is None:
        return None
    source, start = outline.source, first.start_byte
    if text_of(first).rstrip(b";") == f"return {value}".encode():
        return None  # It would be the same function.
    if not has_block(function.node):
        if outline.grammar == "c_sharp":
            value = f"=> {value or '_ = 0'}"
        return source[:start] + (value or "undefined").encode() + source[first.end_byte :]
    statement = _RETURNS.get(outline.grammar, "if (true) return {}; ").format(value).encode()
    if outline.grammar == "python":
        before = source[source.rfind(b"\n", 0, start) + 1 : start]
        statement += b"; " if before.strip() else b"\n" + before
    return source[:start] + statement + source[start:]


def trapped(outline: Outline, function: Function) -> bytes | None:
    """The file in which the function fails at once, for languages in which emptying may not build.

    Tests that still pass never run it.
    """
    first, trap = _first_statement(function), _TRAPS.get(outline.grammar or "")
    if not (first and trap and has_block(function.node)):
        return None
    return outline.source[: first.start_byte] + trap.encode() + outline.source[first.start_byte :]


def without_values(outline: Outline, lines: Iterable[int]) -> bytes | None:
    """The file in which these lines assign nothing, for languages whose variables have no type."""
    nothing, source = _NOTHING.get(outline.grammar or ""), outline.source
    if not nothing:
        return None
    end = len(source)
    for line in sorted(lines, reverse=True):
        if (value := outline.values.get(line)) and value.end_byte <= end:
            end = value.start_byte
            source = source[:end] + nothing.encode() + source[value.end_byte :]
    return source if source != outline.source else None


def _first_statement(function: Function) -> Node | None:
    return next((s for s in statements_of(function.node) if not _STAYS.match(text_of(s))), None)


def _result_type(function: Function) -> str:
    fields = map(function.node.child_by_field_name, ("return_type", "returns", "type"))
    node = next(filter(None, fields), None)
    return text_of(node).decode(errors="replace") if node else ""


def _python(function: Function) -> str:
    is_generator = b"yield" in text_of(function.node)
    return "" if is_generator else _PYTHON_PROTOCOLS.get(function.name, "")


def _typescript(function: Function) -> str:
    is_setter = any(child.type == "set" for child in function.node.children)
    return "" if is_setter else "undefined as any"


def _go(function: Function) -> str:
    result = function.node.child_by_field_name("result")
    types = [result] if result else []
    if result and result.type == "parameter_list":
        if any(each.child_by_field_name("name") for each in result.named_children):
            return ""
        types = [*filter(None, (c.child_by_field_name("type") for c in result.named_children))]
    return ", ".join(f"*new({text_of(each).decode(errors='replace')})" for each in types)


def _rust(function: Function) -> str:
    is_result = re.match(r"[\w:]*Result\b", _result_type(function))
    return "Ok(Default::default())" if is_result else "Default::default()"


def _java(function: Function) -> str:
    if (kind := _result_type(function)) in ("", "void"):
        return ""
    is_number = kind in ("byte", "short", "int", "long", "char", "float", "double")
    return "0" if is_number else {"boolean": "false", "String": '""'}.get(kind, "null")


def _c_sharp(function: Function) -> str:
    kind = _result_type(function)
    words = {text_of(child) for child in function.node.children if child.child_count < 2}
    if b"get" in words:
        return "default"
    if kind in ("", "void") or (b"async" in words and kind in ("Task", "ValueTask")):
        return ""
    return "Task.CompletedTask" if kind == "Task" else "default"


def _c(function: Function, *, other: str = "({}){{0}}") -> str:
    kind, declarator = _result_type(function), function.node.child_by_field_name("declarator")
    if declarator and declarator.type == "pointer_declarator":
        return "0"
    if kind in ("", "void"):
        return ""
    return (
        "0" if re.search(r"\b(int|long|char|bool|double|float)$|_t$", kind) else other.format(kind)
    )


def _php(function: Function) -> str | None:
    if (kind := _result_type(function)) in ("", "void"):
        return ""
    return "null" if re.search(r"^\?|\bnull\b|^mixed$", kind) else _PHP_ZEROS.get(kind)


_ZEROS: dict[str, Callable[[Function], str | None]] = {
    "c": _c,
    "c_sharp": _c_sharp,
    "cpp": lambda function: _c(function, other="{{}}"),
    "go": _go,
    "java": _java,
    "javascript": lambda function: "",
    "php": _php,
    "python": _python,
    "ruby": lambda function: "nil",
    "rust": _rust,
    "tsx": _typescript,
    "typescript": _typescript,
}
# The condition keeps compilers from refusing the rest as unreachable. TypeScript would know `true`.
_RETURNS = {
    **dict.fromkeys(("c", "cpp"), "if (1) return {}; "),
    **dict.fromkeys(("typescript", "tsx"), "if (Math.PI) return {}; "),
    **dict.fromkeys(("go", "rust"), "if true {{ return {} }}; "),
    "python": "return {}",
    "ruby": "return {} if true; ",
}
