"""Tells a model at once when its change leaves a file malformed, and keeps quiet when in doubt."""

import json
import posixpath
import re
import tomllib

import yaml

from agents.adapters.syntax.errors import first_error
from agents.adapters.syntax.parsing import grammar_of
from agents.text.decoding import without_mark
from agents.text.python_parsers import parse_python, parse_toml
from agents.text.yaml_limits import BoundedLoader, TooMuchYaml

_LARGEST_PARSED = 1_000_000
_WITH_MACROS = ("c", "cpp")
_WITH_DIALECTS = ("javascript", "typescript", "tsx")
# What Python has gained since 3.11, the oldest that we may be running on.
_NEWER_PYTHON = re.compile(
    r"""^\s*(?:type \w+|(?:async def|def|class) \w+\[|except\*? [\w.]+,)"""
    r"""|\b(?:[ft]r?|r[ft])["']""",
    re.I,
)
_JSON_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:\.vscode/.*|[tj]sconfig.*|\.?devcontainer|\.eslintrc|deno|turbo|appsettings.*)"
    r"\.json$"
)
_JSON_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%|[:-] @[\w.-]+@")


def new_syntax_error(path: str, before: str | None, after: str) -> str:
    """A warning if the change broke the file's syntax. Empty if it did not parse before either."""
    if max(len(after), len(before or "")) > _LARGEST_PARSED:
        return ""
    grammar = grammar_of(path)
    if grammar and grammar != "python":
        return _by_grammar(path, grammar, before, after)
    error = _strict_error(path, after)
    if not error:
        return ""
    if before and _strict_error(path, before):
        return f"\nNote: {path} did not parse before this change, and still does not: {error}"
    return f"\nWarning: the change was saved, but {path} now has a syntax error: {error}"


def _by_grammar(path: str, grammar: str, before: str | None, after: str) -> str:
    error = first_error(grammar, _bytes(after))
    if error is None or (grammar in _WITH_MACROS and not (before and error.unpaired)):
        return ""
    earlier = first_error(grammar, _bytes(before)) if before else None
    if earlier:
        # Its first error may be the grammar's own, so that is no help in finding the new one.
        is_new = error.unpaired and not earlier.unpaired
        description = "its brackets no longer pair up"
    else:
        is_new = error.unpaired or bool(before) or grammar not in _WITH_DIALECTS
        description = error.description
    if not is_new:
        return ""
    return (
        f"\nWarning: the change was saved, but {path} seems to have a syntax error: {description}"
    )


def _strict_error(path: str, text: str) -> str:
    suffix = posixpath.splitext(path)[1].lower()
    text = without_mark(text)
    try:
        if suffix in (".py", ".pyi"):
            parse_python(text)
        elif suffix == ".json":
            json.loads(_plain_json(text) if _JSON_WITH_COMMENTS.search(path) else text)
        elif suffix == ".toml":
            parse_toml(text)
        elif suffix in (".yml", ".yaml"):
            # Events alone: nothing is built, so unknown tags pass and aliases are not expanded.
            list(() if _TEMPLATE.search(text) else yaml.parse(text, BoundedLoader))
    except SyntaxError as error:
        return "" if _is_newer_python(text, error) else f"{error.msg} (line {error.lineno})"
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        return str(error)
    except TooMuchYaml:
        return ""
    except yaml.MarkedYAMLError as error:
        return f"{error.problem} (line {error.problem_mark.line + 1 if error.problem_mark else 1})"
    except (ValueError, RecursionError, MemoryError, yaml.YAMLError):
        return ""  # Beyond the parser, which says nothing about the file.
    return ""


def _is_newer_python(text: str, error: SyntaxError) -> bool:
    suspect = error.msg.startswith("f-string") or _NEWER_PYTHON.search(error.text or "")
    if not suspect or isinstance(error, IndentationError):
        return False
    return first_error("python", _bytes(text)) is None


def _plain_json(text: str) -> str:
    """Remove comments and trailing commas from JSON, and keep every line's number."""
    for extra in (r"//.*|/\*[\s\S]*?(?:\*/|\Z)", r",(?=\s*+[\]}])"):
        text = re.sub(f"{_JSON_STRING}|{extra}", lambda m: m[1] or "\n" * m[0].count("\n"), text)
    return text


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
