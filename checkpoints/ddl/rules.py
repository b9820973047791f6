"""Rules such as `Edit(src/**)` and `Bash(rm:*)`. In doubt, a rule matches."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.ddl.calls import ToolCall

TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "Bash")
MCP = "mcp__"


class Rule:
    def __init__(self, text: str) -> None:
        """Parse a rule. Raises ValueError, with the cause, if it is invalid."""
        name, bracket, rest = text.strip().partition("(")
        name = name.strip()
        if bracket and not rest.endswith(")"):
            raise ValueError("it has no closing bracket")
        self.pattern = rest[:-1].strip() if bracket else "*"
        self.tool = {tool.lower(): tool for tool in TOOLS}.get(name.lower(), name)
        if self.tool not in TOOLS and not name.startswith(MCP):
            raise ValueError(f"rules can name {', '.join(TOOLS)} or an {MCP} tool")
        if not self.pattern.removesuffix(":*").strip():
            raise ValueError(f"its brackets name nothing, where {self.tool}(*) matches every call")
        if self.pattern != "*":
            self._check_pattern()

    def _check_pattern(self) -> None:
        if self.tool.startswith(MCP):
            raise ValueError(f"an {MCP} tool takes no pattern but (*)")
        if self.tool != "Bash" and (self.pattern[0] in "!~" or "{" in self.pattern):
            raise ValueError("a path pattern takes *, ** and ?, but no !, ~ or braces")

    def matches(self, call: ToolCall, paths: list[str]) -> bool:
        """`paths` are the call's targets: absolute, and also relative to the root if inside it."""
        if self.tool.startswith(MCP):
            stem = self.tool.removesuffix("*")
            return (call.tool + "__").startswith(stem if stem != self.tool else f"{stem}__")
        if self.tool != call.tool:
            return False
        if self.pattern == "*":
            return True
        if self.tool == "Bash":
            from checkpoints.ddl.shell_commands import runs

            return runs(call.command, self.pattern)
        return not paths or any(_covers(self.pattern, path) for path in paths)


def _covers(pattern: str, path: str) -> bool:
    """Match a path as .gitignore does. Importing `pathspec` would double a hook's time."""
    if path.startswith("/") and not pattern.startswith("/"):
        path = path.rpartition("/")[2]  # A relative pattern must not match folders above the root.
    if "/" not in pattern.rstrip("/"):
        pattern = f"**/{pattern}"
    return _starts_with(_segments(path), _segments(pattern))


def _segments(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _starts_with(names: list[str], globs: list[str]) -> bool:
    from fnmatch import fnmatchcase

    if not globs:
        return True
    if globs[0] == "**":
        return any(_starts_with(names[skip:], globs[1:]) for skip in range(len(names)))
    return bool(names) and fnmatchcase(names[0], globs[0]) and _starts_with(names[1:], globs[1:])


def any_matches(rules: list[Rule], call: ToolCall, paths: list[str]) -> bool:
    # Catch-alls first: they need no parser loaded.
    ordered = sorted(rules, key=lambda rule: rule.pattern != "*")
    return any(rule.matches(call, paths) for rule in ordered)
