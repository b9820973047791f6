"""Reading what providers write when they refuse a request."""

import json
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from agents.adapters.chat.replies import storable_json
from agents.adapters.providers.traits import SMALLEST_WINDOW

OVERFLOW = re.compile(
    r"context_length_exceeded|ContextWindowExceeded|prompt is too long|maximum context length|"
    r"exceeds? (?:the )?(?:available |model's )?context|request_too_large|"
    r"input (?:is too long|token count.*exceeds)|maximum (?:prompt|model) length|"
    r"exceeded model token limit|reduce the length of the messages|context length of only|"
    r"exceed context limit|`inputs` tokens \+ `max_new_tokens`|"
    r"input tokens exceed the configured limit",
    re.I,
)
# One request is more than the account may send in a minute, so no wait can help.
OVER_THE_RATE = re.compile(r"request too large\b.*?\bLimit:? \d", re.I)
_WINDOW = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|context length of only|tokens >|"
    r"context size \(|tokens allowed \(|model token limit:|context limit: \d+ \+ \d+ >|"
    r"\bLimit(?=:? \d+, Requested):?|"
    r"configured limit of|must be <=|\"n_ctx\":) ?(\d[\d,]{3,10})(?!\d)",
    re.I,
)
BAD_REASONING = re.compile(
    r"signature\W+in\W+thinking|thinking\W+blocks?\b.*(?:modified|bound to)|"
    r"(?:corrupted|invalid) thought.signature|encrypted.content|item\W.*\brs_\w+",
    re.I,
)
SPENT = re.compile(
    r"insufficient[_ ](?:quota|balance|credits)|credit balance|billing_hard_limit|"
    r"specified (?:\w+ )?API usage limits",
    re.I,
)
NO_TOOLS = re.compile(
    r"not support (?:tools|tool[ _](?:use|call)|function[ _]call)|support tool use|"
    r"(?:tools|tool[ _]\w+|function calling)\W+(?:is |are )?not (?:supported|enabled)|"
    r"enable-auto-tool-choice|tools param requires --jinja|doesn't support tool|"
    r"(?:unsupported|unrecognized|unknown) (?:request )?(?:param\w*|argument|field)"
    r"(?: supplied)?\W+tools\b",
    re.I,
)
NO_VISION = re.compile(
    r"not support (?:images?|vision|multi-?modal)|support image input|not a multi-?modal model|"
    r"image(?:_url| input)\W+is (?:not|only) supported|required for image input|"
    r"unknown variant\W+image_url|content\W.{0,20}must be a string",
    re.I,
)
BAD_IMAGE = re.compile(r"\bimage", re.I)
NEEDS_RESPONSES = re.compile(r"v1/responses|responses API", re.I)
NO_EFFORT = re.compile(r"reasoning|thinking|\beffort\b", re.I)
NO_MODEL = re.compile(
    r"model_not_found|invalid model|not a valid model|unknown model|DeploymentNotFound|"
    r"model identifier is invalid|model.*(?:deprecated|decommissioned|end of its life)",
    re.I,
)
BAD_KEY = re.compile(
    r"API key not valid|invalid_api_key|incorrect API key|security token included|"
    r"signature we calculated",
    re.I,
)
# The key is good, but may not do this. OpenAI says so with a 401 or a 404.
NO_RIGHT = re.compile(
    r"missing scopes|insufficient permissions|must be verified|IP.{0,20}not authorized|"
    r"OpenAI-Organization header|member of an organization",
    re.I,
)
UNSAFE = re.compile(
    r"content[_ ](?:filter|policy|management policy)|invalid_prompt|(?:cyber|bio)_policy|"
    r"ResponsibleAIPolicy|was flagged|usage polic(?:y|ies)",
    re.I,
)
# Gemini names a wait of seconds even when the quota is that of the day.
DAILY_QUOTA = re.compile(r'"quotaId":\s*"[^"]*PerDay')
_WAIT = re.compile(
    r'(?:"retryDelay":\s*"|(?:try again|retry) (?:in|after) )([\d.hms ]{1,20}[a-z]*)'
)
_SECONDS_IN = {"ms": 0.001, "s": 1, "second": 1, "seconds": 1, "m": 60, "h": 3600}


def stated_window(body: str) -> int | None:
    stated = _WINDOW.search(body.replace("\\u003e", ">"))
    window = int(stated[1].replace(",", "")) if stated else 0
    return window if SMALLEST_WINDOW <= window < 2**31 else None


def quote(body: str, secrets: Iterable[str]) -> str:
    """The provider's own words, on one short line and without the credentials."""
    try:
        words = json.loads(body)
    except (ValueError, RecursionError):
        words = re.sub(r"<[^<>]*>|(?:litellm\.)?\w+(?:Error|Exception)(?::| -)", " ", body)
    if isinstance(words, list) and words:  # Google wraps an error in a list.
        words = words[0]
    for field in ("error", "detail", "message", "Message"):
        if isinstance(words, dict):
            words = words.get(field, words)
    text = str(words).partition("Traceback (most")[0]
    for secret in filter(None, secrets):
        # A placeholder such as "x" must not eat the letters of other words.
        pattern = re.escape(secret) if len(secret) >= 8 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "[key]", text)
    text = " ".join(text.split()).rstrip(".")
    return storable_json(text if len(text) <= 300 else f"{text[:300]}…") or "no reason given"


def asked_wait(headers: httpx.Headers, body: str) -> float:
    """The seconds that a provider asks us to wait. Some state them only in the body."""
    waits = [_header_seconds(headers.get("retry-after", "0"))]
    for duration in _WAIT.findall(body):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?([a-z]+)", duration)
        waits.append(sum(float(amount) * _SECONDS_IN.get(unit, 0) for amount, unit in parts))
    return max(filter(math.isfinite, waits), default=0)


def _header_seconds(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        try:
            return (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return 0
