"""Turns whatever a model sent into a message that every provider accepts back."""

import itertools
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.adapters.chat.argument_types import read_by_schema

EMPTY_REPLY = "(empty reply)"
_SIGNED_REASONING = ("thinking_blocks", "reasoning_details", "reasoning_items")
# `phase` tells OpenAI whether the words beside its calls were a remark or its answer.
REASONING_FIELDS = (*_SIGNED_REASONING, "reasoning_content", "phase")

# The strictest of the providers' rules.
_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_LEGAL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CUT = (
    "Your reply reached the length limit inside this call, so it did not run. Send less at once: "
    "write a large file in parts, or change it with several small edits."
)


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    cost_usd: float | None  # None when the price is unknown.
    cached_tokens: int = 0  # Those of the prompt that the provider read from its cache.


@dataclass(frozen=True)
class Draft:
    """A reply as far as it has come."""

    text: str = ""
    tool: str = ""
    thinking: bool = False


@dataclass(frozen=True)
class Reply:
    message: dict[str, Any]
    problems: dict[str, str]  # By call id. Such a call must not run; this is its result.
    usage: Usage
    model: str
    cut: bool = False  # The reply ended at the length limit.

    @property
    def text(self) -> str:
        """The reply's words, without the reasoning that some models write into them."""
        said = (self.message.get("content") or "").rpartition("</think>")[2].strip()
        return "" if said == EMPTY_REPLY else said


@dataclass(frozen=True)
class _Call:
    name: str
    arguments: Any
    id: str = ""
    provider_fields: Mapping[str, Any] = field(default_factory=dict)


def repair(
    raw: Mapping[str, Any],
    *,
    history: Sequence[Mapping[str, Any]],
    tools: Sequence[Mapping[str, Any]],
    cut: bool = False,
    text_protocol: bool = False,
) -> tuple[dict[str, Any], dict[str, str]]:
    """The valid form of an assistant message, and the correction for each call that is broken."""
    offered = {tool["function"]["name"]: tool["function"].get("parameters", {}) for tool in tools}
    content = storable_json(raw.get("content") or "")
    calls = [_native_call(call) for call in raw.get("tool_calls") or []]
    if offered and not calls:
        content, calls = _calls_in_text(content, offered)
    if offered and not calls and text_protocol:
        content, calls = _tagged_calls(content)
    if not content.strip():
        content = "" if calls else EMPTY_REPLY

    message: dict[str, Any] = {"role": "assistant", "content": content}
    message.update({name: storable_json(raw[name]) for name in REASONING_FIELDS if raw.get(name)})
    problems = {}
    taken = {call["id"] for earlier in history for call in earlier.get("tool_calls") or []}
    for call in calls:
        call_id = _free_id(call.id, taken)
        taken.add(call_id)
        name, name_problem = _repair_name(call.name, offered)
        arguments, problem = _repair_arguments(call.arguments, offered.get(name, {}))
        if problem := (_CUT if cut and call is calls[-1] else name_problem or problem):
            problems[call_id] = storable_json(problem)
        repaired: dict[str, Any] = {
            "id": call_id,
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        if call.provider_fields:
            repaired["provider_specific_fields"] = storable_json(call.provider_fields)
        message.setdefault("tool_calls", []).append(repaired)
    return message, problems


def without_signed_reasoning(message: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in message.items() if name not in _SIGNED_REASONING}


def new_call_id() -> str:
    # Nine letters and digits, the only shape that Mistral takes.
    return f"c{secrets.token_hex(4)}"


def storable_json(value: Any) -> Any:
    """JSON data without NULs and lone surrogates, which databases and providers refuse."""
    if isinstance(value, str):
        if not _UNSTORABLE.search(value):
            return value
        # A stream may split one character into its two surrogates; this joins them again.
        joined = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return joined.replace("\x00", "\ufffd")
    if isinstance(value, Mapping):
        return {storable_json(key): storable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_json(item) for item in value]
    return value


def _native_call(call: Mapping[str, Any]) -> _Call:
    function = call.get("function") or {}
    return _Call(
        name=function.get("name") or "",
        arguments=function.get("arguments"),
        id=call.get("id") or "",
        provider_fields=call.get("provider_specific_fields") or {},
    )


def _free_id(wanted: str, taken: set[str]) -> str:
    while not _LEGAL_ID.fullmatch(wanted) or wanted in taken:
        wanted = new_call_id()
    return wanted


def _repair_name(name: str, offered: Mapping[str, Any]) -> tuple[str, str]:
    if _LEGAL_NAME.fullmatch(name):
        return name, ""
    # Some models leak their template, as in `functions.read_file<|channel|>commentary`.
    bare = name.partition("<|")[0].strip().removeprefix("functions.")
    if bare in offered:
        return bare, ""
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
    return legal, f"There is no tool named {name[:80]!r}. Call one of: {', '.join(offered)}."


def _repair_arguments(arguments: Any, schema: Mapping[str, Any]) -> tuple[str, str]:
    try:
        # Twice, for an object that was encoded twice. Raw newlines in strings are unambiguous.
        for _ in range(2):
            if isinstance(arguments, str):
                arguments = json.loads(arguments, strict=False) if arguments.strip() else None
        if arguments is None:
            return "{}", ""
        if not isinstance(arguments, Mapping):
            return "{}", "The arguments must be one JSON object with the tool's parameters as keys."
        arguments = read_by_schema(arguments, schema)
        clean = storable_json(arguments)
        text = json.dumps(clean, ensure_ascii=False, allow_nan=False)
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 40) : error.pos + 40]
        return "{}", (
            f"The arguments were not valid JSON ({error.msg.removesuffix(' at')} at character "
            f"{error.pos + 1}, near `{near}`), so the call did not run. Send it again with one "
            "complete JSON object."
        )
    except (ValueError, RecursionError):
        return "{}", "The arguments were not valid JSON: a number or the nesting is out of range."
    if text.count("\ufffd") > json.dumps(arguments, ensure_ascii=False).count("\ufffd"):
        return text, (
            "The arguments held a NUL or half a surrogate pair, so the call did not run. "
            "Write such a character as an escape sequence of the file's own language."
        )
    return text, ""


_TAG = r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>"
# A call starts a line or a sentence; in mid-sentence it is being talked about.
_POSSIBLE_START = re.compile(rf"(?:^|(?<=</think>)|(?<=[.!:])) ?(?:{_TAG}|```|[{{\[])", re.M)
_PACKAGING = re.compile(
    r"(?:[\s,;\[\]}]|```\w*|</?tool_call>|</function>|TOOL_CALLS|<\|\w+\|>)*+",
)
_QUOTING = re.compile(
    r"\b(?:example|e\.g|for instance)\b|"
    r"(?:\b(?:such as|like|would|could|if|format|not|never|cannot|contains?|says?|said)|n't)"
    r"\b.*[^.!]$",
    re.I,
)
_FUNCTION = re.compile(r"<function=([\w.-]+)>?(.*?)(?:</function>|\Z)", re.S)
_PARAMETER = re.compile(r"<parameter=([\w-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.S)
_BROKEN_JSON_CALL = re.compile(r'\{\s*"name"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters)"\s*:')
_OPENING_TAG = re.compile(r"^ *<tool_call>", re.M)
_CITING = re.compile(r"\b(?:example|e\.g|says?|said|contains?|not|never|cannot)\b.*:$", re.I)
_MOST_STARTS = 200


def _calls_in_text(text: str, offered: Mapping[str, Any]) -> tuple[str, list[_Call]]:
    """Split a reply into its prose and the calls that it ends with. Quoted calls stay prose."""
    if text.count("<think>") > text.count("</think>"):
        return text, []
    starts = _POSSIBLE_START.finditer(text, max(text.rfind("</think>"), 0))
    read_to = 0
    for start in itertools.islice(starts, _MOST_STARTS):
        if start.start() < read_to:
            continue
        prose = text[: start.start()].strip()
        calls, rest = _leading_calls(text[start.start() :], offered)
        if not calls:
            continue
        read_to = len(text) - len(rest) - 1
        spoken = prose.rpartition("</think>")[2]
        if _QUOTING.search(re.split(r"[.!?]\s+(?=[A-Z])|\n", spoken)[-1][-300:]):
            break
        if not rest:
            return prose, calls
        # Words after a tagged call are the model's guess at the result.
        if not spoken and re.search(_TAG, start.group()):
            return prose, calls
    return text, []


def _tagged_calls(text: str) -> tuple[str, list[_Call]]:
    """A model that was told to write these tags means them, whatever words stand around them."""
    if text.count("<think>") > text.count("</think>"):
        return text, []
    start = _OPENING_TAG.search(text, max(text.rfind("</think>"), 0))
    prose = text[: start.start()].strip() if start else text
    if not start or prose.count("```") % 2 or _CITING.search(prose.rpartition("\n")[2]):
        return text, []
    calls, _ = _leading_calls(text[start.start() :], {}, any_name=True)
    return (prose, calls) if calls else (text, [])


def _leading_calls(
    text: str, offered: Mapping[str, Any], *, any_name: bool = False
) -> tuple[list[_Call], str]:
    calls = []
    while text := _PACKAGING.sub("", text, count=1):
        call, length = _function_tag(text) or _json_call(text) or (None, 0)
        if call is None or not (any_name or call.name in offered):
            break
        calls.append(call)
        text = text[length:]
    return calls, text


def _function_tag(text: str) -> tuple[_Call, int] | None:
    match = _FUNCTION.match(text)
    if not match:
        return None
    name, body = match.groups()
    body = body.strip().removesuffix("</tool_call>").strip()
    if not body.endswith("</parameter>") or _PARAMETER.sub("", body).strip():
        return _Call(name, body), match.end()
    return _Call(name, dict(_PARAMETER.findall(body))), match.end()


def _json_call(text: str) -> tuple[_Call, int] | None:
    try:
        value, length = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        broken = _BROKEN_JSON_CALL.match(text)
        return (
            (_Call(broken[1], text[broken.end() :].strip() or "{"), len(text)) if broken else None
        )
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    # With a description it is a tool's definition, not a call.
    if not isinstance(value, dict) or "description" in value:
        return None
    for key in ("arguments", "parameters", "input", "args"):
        if key in value and isinstance(value.get("name"), str):
            return _Call(value["name"], value[key]), length
    return None
