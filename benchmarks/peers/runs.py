"""One side's run of the fix, and how much of its input a provider's cache could not serve."""

import json
from collections import Counter
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

# In the order in which providers cache them, under their names on each wire.
_PARTS = ("tools", "system", "instructions", "systemInstruction", "messages", "input", "contents")
SHORTEST_CACHED = 4096  # Bytes. Providers cache no prefix of under 1,024 tokens.


@dataclass(frozen=True)
class Call:
    body: dict[str, Any]
    asked: float
    answered: float
    role: str = ""

    @property
    def prompt(self) -> bytes:
        """The request's tools and messages, one a line."""
        parts = (self.body[name] for name in _PARTS if self.body.get(name))
        blocks = (each for part in parts for each in (part if isinstance(part, list) else [part]))
        compact = {"ensure_ascii": False, "separators": (",", ":"), "sort_keys": True}
        return "".join(f"{json.dumps(_unmarked(each), **compact)}\n" for each in blocks).encode()


@dataclass(frozen=True)
class Run:
    calls: list[Call]
    seconds: float
    steps: list[tuple[str, float, float]] = field(default_factory=list)  # From the start.

    def fresh_by_role(self) -> Counter[str]:
        fresh: Counter[str] = Counter()
        for call in self.calls:
            fresh[call.role] += len(call.prompt) - self._cached(call)
        return fresh

    @property
    def fresh(self) -> int:
        return self.fresh_by_role().total()

    def _cached(self, call: Call) -> int:
        """Only an answered request to the same model has filled a cache."""
        earlier = (
            each.prompt
            for each in self.calls
            if each.answered < call.asked and each.body.get("model") == call.body.get("model")
        )
        prompt = call.prompt
        shared = max((len(commonprefix([each, prompt])) for each in earlier), default=0)  # noqa: RUF071
        return shared if shared >= SHORTEST_CACHED else 0


def _unmarked(value: Any) -> Any:
    """Without cache marks, which move on with each turn and are no part of the prompt."""
    if isinstance(value, list):
        return [_unmarked(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {name: _unmarked(each) for name, each in value.items() if name != "cache_control"}
    match fields.get("content"):
        case [{"type": "text", "text": text, **rest}] if not rest:  # A mark needs this form.
            fields["content"] = text
    return fields
