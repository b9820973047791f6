"""Builds command lines, and judges those that a repository wrote."""

import re
import shlex
from collections.abc import Iterable

_REWRITES = re.compile(
    r"""(?<![\w-])(
        --(fix|write|apply|in-place|auto-?correct)(?![\w]|=false|-dry-run|-type)
      | (prettier|gofmt|gofumpt|goimports|shfmt)\b[^;&|\n]{0,200}\s-[a-z]*w\b
      | (sed|clang-format|yapf|autopep8)\b[^;&|\n]{0,200}\s-i\b
      | rubocop\b[^;&|\n]{0,200}\s-[aA]\b
      | (black|isort|oxfmt|ruff\ format|cargo\ fmt|go\ fmt|dprint\ fmt)(?![\w./-])
        (?![^;&|\n]{0,200}--(check|diff))
    )""",
    re.VERBOSE,
)
_REACHES_OUT = re.compile(
    r"""(?<![\w-])(
        docker|docker-compose|podman|kubectl|curl|wget|sudo|apt-get|brew|uvx|pipx|tox|nox|pre-commit
      | (pip3?|npm|pnpm|yarn|bun|bundle|gem|cargo|go|poetry|playwright)\ (install|ci|add|get)
      | uv\ (sync|build)|-m\ build|go\ mod\ (tidy|download)|git\ (clone|fetch|pull|push|submodule)
      | (npm|pnpm|yarn)\ (audit|dlx|publish)|\S{1,200}@latest
      | playwright\ test|cypress\ (run|open)  # Their browsers come from no package index.
    )(?![\w.-])""",
    re.VERBOSE,
)
_NEVER_ENDS = re.compile(r"(?<![\w-])--watch(All)?(?!=false)(?![\w.-])")


def never_ends(script: str) -> bool:
    return bool(_NEVER_ENDS.search(script))


def can_judge_offline(script: str) -> bool:
    """Whether a script can serve as a check: it rewrites no file, needs no network, and ends."""
    return not (_REWRITES.search(script) or _REACHES_OUT.search(script) or never_ends(script))


def in_folder(directory: str, command: str | None) -> str | None:
    if not directory or not command:
        return command
    directory = f"./{directory}" if directory.startswith("-") else directory
    return f"(cd {shlex.quote(directory)} && {command})"


def in_a_copy(command: str | None) -> str | None:
    return command and f'(cd "$(mktemp -d)" && cp -R "$OLDPWD/." . && {command})'


def until_one_fails(commands: Iterable[str | None]) -> str | None:
    return " && ".join(dict.fromkeys(filter(None, commands))) or None


def whether_or_not_it_fails(command: str | None) -> str | None:
    return command and f"({command} || true)"


def each_whatever_fails(commands: Iterable[str | None]) -> str | None:
    """Join commands so that all run: an old failure in one must not hide a new one in the next."""
    chosen = list(dict.fromkeys(filter(None, commands)))
    if len(chosen) < 2:
        return until_one_fails(chosen)
    steps = "".join(f"{command} || failed=1; " for command in chosen)
    return f"(failed=0; {steps}exit $failed)"
