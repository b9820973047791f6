"""What a fabrication consists of, and all that can be checked without running it."""

import ast
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from difflib import unified_diff
from hashlib import sha256
from typing import Any

from agents.adapters.shell.command_policy import command_refusal
from agents.features.fabrications.schemas import Schema, checked_schema
from agents.refusals import Refusal
from agents.text.cleaning import storable
from agents.text.decoding import without_mark
from agents.text.masking import Secrets
from agents.text.python_parsers import parse_python

FIELDS = ("name", "description", "parameters", "source", "tests")
# Names that no fabrication may take. Listed here because the web process imports no tool.
BUILT_IN = (
    *("read_file", "list_files", "search_in_repo", "edit_file", "write_file", "delete_file"),
    *("run_command", "git", "git_log", "git_blame", "git_show", "ask_human", "finish"),
    *("submit_intent", "submit_plan", "submit_review", "fabricate_tool", "find_tools"),
    "fetch_url",
    "find_mcp_tools",
)
LONGEST_DESCRIPTION = 1000
LARGEST_CODE_BYTES = 40_000
_MOST_PAIRS_OF_LINES = 1_000_000  # Matching them can take cubic time.
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_STARTS_A_COMMAND = re.compile(r"subprocess\.\w+|os\.(system|popen)")


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    parameters: Schema
    source: str
    tests: str

    @property
    def digest(self) -> str:
        return sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()

    @property
    def files(self) -> dict[str, str]:
        """The definition as files, for a reviewer to read."""
        return {
            "description.txt": f"{self.description}\n",
            "parameters.json": f"{json.dumps(self.parameters, indent=2, ensure_ascii=False)}\n",
            "tool.py": self.source,
            "tests.py": self.tests,
        }


def checked_definition(fields: Mapping[str, Any], secrets: Secrets) -> Definition:
    """A valid definition from these fields. Raises Refusal, worded for models and people."""
    name = _checked_name(_text(fields, "name").strip())
    description = _text(fields, "description").strip()
    if len(description) > LONGEST_DESCRIPTION:
        raise Refusal(f"The description is over {LONGEST_DESCRIPTION:,} characters: shorten it.")
    parameters = checked_schema(fields.get("parameters"))
    source, tests = (_text(fields, part).strip("\n") + "\n" for part in ("source", "tests"))
    parameters = _fitted_to_run(parameters, _parsed(source, "source"))
    _parsed(tests, "tests")
    definition = Definition(name, description, parameters, source, tests)
    for path, text in {"name": name, **definition.files}.items():
        if secrets.masked(text) != text:
            raise Refusal(f"The tool's {path} holds a secret of this server: take it out.")
    return definition


def patch_between(old: Definition | None, new: Definition) -> str:
    """The diff between two definitions, in git's format."""
    lines = []
    for path, text in new.files.items():
        before = _lines(old.files[path]) if old else []
        origin = f"a/{path}" if old else "/dev/null"
        if hunks := _hunks(before, _lines(text)):
            mode = [] if old else ["new file mode 100644"]
            lines += [f"diff --git a/{path} b/{path}", *mode]
            lines += [f"--- {origin}", f"+++ b/{path}", *hunks]
    return "".join(f"{line}\n" for line in lines)


def _hunks(before: list[str], after: list[str]) -> list[str]:
    if before == after:
        return []
    if len(before) * len(after) <= _MOST_PAIRS_OF_LINES:
        return list(unified_diff(before, after, lineterm=""))[2:]
    header = f"@@ -1,{len(before)} +1,{len(after)} @@"
    return [header, *(f"-{line}" for line in before), *(f"+{line}" for line in after)]


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")  # Unlike splitlines, as Python counts them.


def _text(fields: Mapping[str, Any], field: str) -> str:
    value = fields.get(field)
    if not isinstance(value, str) or not without_mark(value).strip():
        raise Refusal(f"The tool has no {field}: give it as text.")
    if len(value.encode(errors="replace")) > LARGEST_CODE_BYTES:
        raise Refusal(f"The tool's {field} is over {LARGEST_CODE_BYTES:,} bytes: shorten it.")
    if storable(value) != value:
        raise Refusal(f"The tool's {field} holds a NUL or half a character: write it as an escape.")
    return re.sub(r"\r\n?", "\n", without_mark(value))


def _checked_name(name: str) -> str:
    if _bare(name) in map(_bare, BUILT_IN):
        raise Refusal(f"The name {name[:80]!r} is that of a built-in tool: choose another.")
    if name.startswith("mcp__"):
        raise Refusal("Names that begin with mcp__ are those of MCP tools: choose another.")
    if not _NAME.fullmatch(name):
        raise Refusal(
            f"{name[:80]!r} cannot be a tool's name: use up to 64 lower-case ASCII letters, digits "
            "and underscores, beginning with a letter, as in list_routes."
        )
    return name


def _bare(name: str) -> str:
    return re.sub(r"[-_]", "", name.casefold())


def _parsed(code: str, field: str) -> ast.Module:
    """Parse code without compiling it: a few nested `finally` blocks can take gigabytes."""
    try:
        tree = parse_python(code)
    except SyntaxError as error:
        raise Refusal(
            f"Line {error.lineno} of the {field} does not compile: {error.msg}."
        ) from None
    except (RecursionError, MemoryError, ValueError):
        raise Refusal(f"The code of the {field} is nested too deeply: simplify it.") from None
    for line, command in _commands_in(tree):
        if refusal := command_refusal(command):
            raise Refusal(f"Line {line} of the {field} starts a command. {refusal}")
    return tree


def _commands_in(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """The commands that are literals in the code, by line. The sandbox is the real guard."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Name(module), function), [first, *_]) if (
                _STARTS_A_COMMAND.fullmatch(f"{module}.{function}")
            ):
                if isinstance(first, ast.List | ast.Tuple):
                    yield node.lineno, shlex.join(map(_spelt_out, first.elts))
                else:
                    yield node.lineno, _spelt_out(first)


def _spelt_out(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else "x"


def _fitted_to_run(parameters: Schema, tree: ast.Module) -> Schema:
    """The schema, requiring all that `run` needs, so that every call it admits can be made."""
    found = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "run"]
    if not found:
        raise Refusal("The source needs a plain `def run(**arguments) -> str` at its top level.")
    if found[-1].decorator_list:
        return parameters
    takes = found[-1].args
    positional = [*takes.posonlyargs, *takes.args]
    needed = positional[: len(positional) - len(takes.defaults)]
    needed += [arg for arg, has in zip(takes.kwonlyargs, takes.kw_defaults, strict=True) if not has]
    by_name = {arg.arg for arg in (*takes.args, *takes.kwonlyargs)}
    for arg in needed:
        if arg.arg not in by_name or arg.arg not in parameters["properties"]:
            raise Refusal(
                f"run needs {arg.arg!r}, which no call can give it by name: "
                "add it to the properties of parameters, or give it a default."
            )
    for name in parameters["properties"]:
        if name not in by_name and not takes.kwarg:
            raise Refusal(f"parameters has {name!r}, which run does not take: add it to run.")
    required = [*dict.fromkeys([*parameters.get("required", ()), *(arg.arg for arg in needed)])]
    return parameters | {"required": required} if required else parameters
