"""Explains a failed call in one sentence, and says whether trying again can help."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx

from agents.faults import Fault
from agents.rules import providers
from agents.rules.model_traits import SMALLEST_WINDOW
from agents.rules.providers import WHERE
from agents.rules.replies import storable_json


class ModelFault(Fault):
    """The model cannot be used until a person changes something."""


class ContextOverflow(ModelFault):
    """The conversation no longer fits the model."""

    def __init__(self, model: str, window: int | None = None) -> None:
        super().__init__(
            f"The conversation is too long for {model}: "
            f"choose a model with a larger context {WHERE}."
        )
        self.model = model
        self.window = window  # In tokens, if the provider said.


class ToolsRefused(ModelFault):
    """The model has no tool calling of its own."""


class ReasoningRefused(ModelFault):
    """Signed reasoning in the history is from another model, account or prefix."""


class PassingFault(ModelFault):
    """Trouble that may be over by the next attempt."""

    def __init__(self, cause: str, fix: str, *, attempts: int, retry_after: float = 0) -> None:
        super().__init__(f"{cause}: {fix}.")
        self.cause = cause
        self.attempts = attempts
        self.retry_after = retry_after


class TruncatedStream(Exception):
    """The stream ended before the provider said that the reply was complete."""


_OVERFLOW = re.compile(
    r"context_length_exceeded|ContextWindowExceeded|prompt is too long|maximum context length|"
    r"exceeds? (?:the )?(?:available |model's )?context|request_too_large|"
    r"input (?:is too long|token count.*exceeds)|maximum (?:prompt|model) length|"
    r"exceeded model token limit|reduce the length of the messages|context length of only|"
    r"exceed context limit|`inputs` tokens \+ `max_new_tokens`",
    re.I,
)
_WINDOW = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|context length of only|tokens >|"
    r"context size \(|tokens allowed \(|model token limit:|context limit: \d+ \+ \d+ >|"
    r"configured limit of|must be <=|\"n_ctx\":) ?(\d[\d,]{3,10})(?!\d)",
    re.I,
)
_BAD_REASONING = re.compile(
    r"signature\W+in\W+thinking|thinking\W+blocks?\b.*(?:modified|bound to)|"
    r"(?:corrupted|invalid) thought.signature|encrypted.content",
    re.I,
)
_SPENT = re.compile(
    r"insufficient[_ ](?:quota|balance|credits)|credit balance|billing_hard_limit|"
    r"specified (?:\w+ )?API usage limits",
    re.I,
)
_NO_TOOLS = re.compile(
    r"not support (?:tools|tool[ _](?:use|call)|function[ _]call)|support tool use|"
    r"(?:tools|tool[ _]\w+|function calling)\W+(?:is |are )?not (?:supported|enabled)|"
    r"enable-auto-tool-choice|tools param requires --jinja|doesn't support tool|"
    r"(?:unsupported|unrecognized|unknown) (?:request )?(?:param\w*|argument|field)"
    r"(?: supplied)?\W+tools\b",
    re.I,
)
_NO_MODEL = re.compile(r"model_not_found|invalid model|not a valid model|unknown model", re.I)
_BAD_KEY = re.compile(r"API key not valid|invalid_api_key|incorrect API key", re.I)
_LATER = f"try again later, or choose another model {WHERE}"


def explain(
    error: BaseException,
    response: httpx.Response | None,
    model: str,
    environment: Mapping[str, str],
) -> ModelFault:
    """`response` is what the provider sent, which litellm's exceptions often blur."""
    causes = list(_causes(error))
    check_url = f"check {providers.url_setting(model)} {WHERE}"
    if response is not None and not response.is_success:
        body = ""
        with suppress(httpx.ResponseNotRead):
            body = response.text
        return _refusal(response.status_code, body, response.headers, model, environment)
    if any(isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout) for cause in causes):
        address = _address(model, environment)
        if any("CERTIFICATE_VERIFY_FAILED" in str(cause) for cause in causes):
            return ModelFault(
                f"The certificate of {address} is not trusted: "
                f"point SSL_CERT_FILE at its authority, or {check_url}."
            )
        return PassingFault(
            f"Cannot reach {model} at {address}", f"start that server, or {check_url}", attempts=3
        )
    if any(isinstance(cause, httpx.TimeoutException) for cause in causes):
        return PassingFault(
            f"The connection to {model} went silent",
            "try again later, or raise MODEL_TIMEOUT_SECONDS in .env",
            attempts=3,
        )
    if response is not None and "html" in response.headers.get("content-type", ""):
        return ModelFault(f"{_address(model, environment)} is a web page, not an API: {check_url}.")
    broke_off = any(isinstance(cause, httpx.TransportError | TruncatedStream) for cause in causes)
    if broke_off or (response is not None and not _OVERFLOW.search(str(error))):
        return PassingFault(f"The reply of {model} broke off", _LATER, attempts=6)
    headers = getattr(error, "litellm_response_headers", None) or {}
    status = getattr(error, "status_code", 400)
    return _refusal(status, str(error), httpx.Headers(headers), model, environment)


def _refusal(
    status: int, body: str, headers: httpx.Headers, model: str, environment: Mapping[str, str]
) -> ModelFault:
    key = providers.key_setting(model) or providers.url_setting(model)
    said = _quote(body, providers.key_of(model, environment))
    if status == 402 or _SPENT.search(body):
        return ModelFault(
            f"The quota for {model} is spent: add credit at the provider, or change {key} {WHERE}."
        )
    if status == 413 or (status != 429 and _OVERFLOW.search(body)):
        return ContextOverflow(model, _stated_window(body))
    if _NO_TOOLS.search(body):
        return ToolsRefused(
            f"The model {model} cannot call tools natively: "
            "set its tool calls to text under Model profiles in the admin."
        )
    if status == 400 and _BAD_REASONING.search(body):
        return ReasoningRefused(
            f"The provider of {model} refused its earlier reasoning ({said}): "
            f"rewind the task, or choose another model {WHERE}."
        )
    if _NO_MODEL.search(body) or (status == 404 and "model" in body.lower()):
        name = providers.litellm_name(model).partition("/")[2]
        pull = f"run `ollama pull {name}`, or " if providers.provider_of(model) == "ollama" else ""
        return ModelFault(f"The provider has no model {model}: {pull}correct its name {WHERE}.")
    if status == 401 or _BAD_KEY.search(body):
        return ModelFault(f"The provider of {model} refused the API key: correct {key} {WHERE}.")
    if status == 403:
        return ModelFault(f"Access to {model} was denied ({said}): check {key} {WHERE}.")
    if status in (404, 405) or 300 <= status < 400:
        return ModelFault(
            f"No model API answers at {_address(model, environment)} (HTTP {status}): "
            f"correct {providers.url_setting(model)} {WHERE}."
        )
    if status in (408, 409, 429) or status >= 500:
        trouble = "is limiting requests" if status == 429 else "failed"
        return PassingFault(
            f"The provider of {model} {trouble} (HTTP {status}, {said})",
            _LATER,
            attempts=6,
            retry_after=_retry_after(headers),
        )
    return ModelFault(
        f"The request to {model} was refused ({said}): check the model and its settings {WHERE}."
    )


def _stated_window(body: str) -> int | None:
    stated = _WINDOW.search(body.replace("\\u003e", ">"))
    window = int(stated[1].replace(",", "")) if stated else 0
    return window if SMALLEST_WINDOW <= window < 2**31 else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _address(model: str, environment: Mapping[str, str]) -> str:
    """The base URL without its password or query."""
    url = urlsplit(providers.url_of(model, environment))
    host = url.netloc.rpartition("@")[2]
    return f"{url.scheme}://{host}{url.path}" if host else "its provider"


def _quote(body: str, key: str) -> str:
    """The provider's own words, on one short line and without the key."""
    try:
        words = json.loads(body)
    except ValueError:
        words = re.sub(r"<[^<>]*>|(?:litellm\.)?\w+(?:Error|Exception)(?::| -)", " ", body)
    for field in ("error", "detail", "message"):
        if isinstance(words, dict):
            words = words.get(field, words)
    text = str(words).partition("Traceback (most")[0]
    if key:
        # A placeholder such as "x" must not eat the letters of other words.
        secret = re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)"
        text = re.sub(secret, "[key]", text)
    text = " ".join(text.split()).rstrip(".")
    return storable_json(text if len(text) <= 200 else f"{text[:200]}…") or "no reason given"


def _retry_after(headers: httpx.Headers) -> float:
    text = headers.get("retry-after", "0")
    try:
        seconds = float(text)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return 0
    return seconds if math.isfinite(seconds) else 0
