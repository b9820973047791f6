"""config.json: the rules, what is left out, and retention."""

from __future__ import annotations

import os

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.rules import Rule
from checkpoints.store import exclusions, quickjson

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MEGABYTE = 1 << 20
DEFAULTS: dict[str, dict[str, Any]] = {
    "checkpointing": {
        "before": [
            "Edit(*)",
            "MultiEdit(*)",
            "Write(*)",
            "Bash(rm:*)",
            "Bash(mv:*)",
            "NotebookEdit(*)",
            "Bash(*)",
            "mcp__*",
        ],
        "on_failure": "block",
        "max_file_mb": exclusions.MAX_FILE_BYTES // MEGABYTE,
        "max_large_total_mb": exclusions.MAX_LARGE_BYTES // MEGABYTE,
        "exclude": list(exclusions.DIRECTORIES),
        "exclude_markers": list(exclusions.MARKERS),
    },
    "retention": {"max_age_days": 14, "max_size_mb": 2048, "keep_last": 20},
}
INITIAL = {"checkpointing": {"before": DEFAULTS["checkpointing"]["before"]}}


class Config:
    def __init__(self, path: str) -> None:
        self._path = path
        self._text = _read(path)
        self.values = self._merge(self._parse())
        checkpointing, retention = self.values["checkpointing"], self.values["retention"]
        self.rules = [self._rule(text) for text in checkpointing["before"]]
        self.exclusions = exclusions.Exclusions(
            checkpointing["exclude"],
            checkpointing["exclude_markers"],
            int(checkpointing["max_file_mb"] * MEGABYTE),
            int(checkpointing["max_large_total_mb"] * MEGABYTE),
        )
        self.max_age_seconds: float = retention["max_age_days"] * 24 * 3600
        self.max_size_bytes: float = retention["max_size_mb"] * MEGABYTE
        self.keep_last = max(1, int(retention["keep_last"]))

    def _parse(self) -> object:
        try:
            return quickjson.loads(self._text, self._without_repeats)
        except (ValueError, RecursionError) as error:
            cause, position = _json_error(self._text, error)
            line = self._text.count("\n", 0, position) + 1
            raise self._error(f"not valid JSON ({cause})", line) from None

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen = set()
        for name, _ in pairs:
            if name.strip().lower() in seen:
                raise self._error(f'"{name}" is set twice', self._line(f'"{name}"'))
            seen.add(name.strip().lower())
        return dict(pairs)

    def _merge(self, document: object) -> dict[str, dict[str, Any]]:
        values = {section: dict(settings) for section, settings in DEFAULTS.items()}
        for section, settings in self._items(document, DEFAULTS, "the file"):
            for name, value in self._items(settings, DEFAULTS[section], f'"{section}"'):
                values[section][name] = self._checked(name, value, DEFAULTS[section][name])
        return values

    def _items(self, found: object, known: dict[str, Any], where: str) -> list[tuple[str, Any]]:
        if not isinstance(found, dict):
            raise self._error(f"{where} must hold an object, in braces", self._line(where))
        for name in found:
            if name.strip().lower() not in known:
                cause = f'unknown setting "{name}" ({where} takes {", ".join(known)})'
                raise self._error(cause, self._line(f'"{name}"'))
        return [(name.strip().lower(), value) for name, value in found.items()]

    def _checked(self, name: str, value: object, default: object) -> object:
        if isinstance(default, list):
            if isinstance(value, list) and all(isinstance(item, str) for item in value):
                return [item.strip() for item in value if item.strip()]
            expected = "a list of strings"
        elif isinstance(default, str):
            if isinstance(value, str) and value.strip().lower() in ("block", "warn"):
                return value.strip().lower()
            expected = '"block" or "warn"'
        else:
            if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e12:
                return value
            expected = "a number, 0 or more, without quotes"
        raise self._error(f'"{name}" must be {expected}', self._line(f'"{name}"'))

    def _rule(self, text: str) -> Rule:
        try:
            return Rule(text)
        except ValueError as error:
            line = self._line(f'"{text}"')
            raise self._error(f'unknown rule "{text}" ({error})', line) from None

    def _line(self, text: str) -> int:
        lowered = self._text.lower()
        return lowered.count("\n", 0, max(0, lowered.rfind(text.lower()))) + 1

    def _error(self, cause: str, line: int) -> DdlError:
        return DdlError(f"{self._path}, line {line}: {cause}. Fix it with `ddl config edit`.")


def only_warns(path: str) -> bool:
    """Whether an action may go ahead with no checkpoint. It works even on invalid JSON."""
    if chosen := os.environ.get("DDL_ON_FAILURE", "").strip():
        return chosen.lower() == "warn"
    try:
        return '"on_failure":"warn"' in "".join(_read(path).lower().split())
    except DdlError:
        return False


def _json_error(text: str, error: Exception) -> tuple[str, int]:
    """The cause of a JSON syntax error in plain words, and its position in the text."""
    position = getattr(error, "pos", 0)
    before, rest = text[:position].rstrip(), text[position:]
    if not text.strip():
        return "it is empty, where {} would mean the defaults", 0
    if rest.startswith(("//", "/*", "#")):
        return "comments are not allowed", position
    if before.endswith(",") and rest.startswith(("]", "}")):
        return "no comma may follow the last item", len(before)
    found = rest.partition("\n")[0].strip()[:20]
    return f"{getattr(error, 'msg', error)}, found {repr(found) if found else 'the end'}", position


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except FileNotFoundError:
        raise DdlError(f"{path} is missing: run `ddl init` to write the defaults.") from None
    except (OSError, UnicodeError) as error:
        raise DdlError(f"Cannot read {path} ({error}): save it as UTF-8.") from None
