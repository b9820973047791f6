"""Explains a failed call in one sentence, and says whether trying again can help."""

import json
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from urllib.parse import urlsplit

import httpx

from agents.adapters.llm import error_bodies
from agents.adapters.llm.connection import LARGEST_BODY_BYTES, Connection, EndlessBody, WrongAddress
from agents.adapters.llm.faults import (
    ContextOverflow,
    Declined,
    EffortRefused,
    ImagesRefused,
    ModelFault,
    ReasoningRefused,
    ToolsRefused,
    TransientFault,
    TruncatedStream,
)
from agents.adapters.llm.library import load_litellm
from agents.adapters.providers import names
from agents.adapters.providers.names import WHERE
from agents.adapters.providers.table import retirement_of

_LATER = f"try again later, or choose another model {WHERE}"
_LONGEST_BODY = 20_000
_UNREACHED = (httpx.ConnectError, httpx.ConnectTimeout)
_NETWORK_TROUBLE = (ConnectionError, TimeoutError, socket.gaierror)
_STRING = r'"\s*:\s*("(?:[^"\\]|\\.)+")'
_REFUSAL = re.compile(rf'(?<!\\)"refusal{_STRING}')
_REASON = re.compile(
    rf'(?<!\\)"(?:blockReason(?:Message)?|finishMessage|explanation|reason|'
    rf"(?:native_)?(?:finish|stop)_?[rR]eason){_STRING}"
)
# Where an error's JSON begins: under a key, as an event of its own, or in AWS's binary frame.
_ERROR_EVENT = re.compile(
    r'(?<!\\)"error"\s*:\s*(?=[{"])|(?=\{\s*"type"\s*:\s*"error")|:exception-type[^{]{1,200}'
)


@dataclass(frozen=True)
class Explainer:
    model: str
    environment: Mapping[str, str]
    sent_images: bool = False

    def failure(self, error: BaseException, connection: Connection) -> ModelFault:
        """The fault for a failed call, read from the reply, which litellm's exceptions blur."""
        model, response, causes = self.model, connection.response, list(_causes(error))

        def caused_by(*kinds: type) -> BaseException | None:
            return next((cause for cause in causes[::-1] if isinstance(cause, kinds)), None)

        if caused_by(WrongAddress):
            return ModelFault(
                f"The model {model} needs its endpoint: set {self._url_setting} {WHERE}."
            )
        if caused_by(EndlessBody):
            size = f"{LARGEST_BODY_BYTES // 10**6} MB"
            return ModelFault(f"The reply of {model} passed {size}: {self._check_url}.")
        if response is not None and not response.is_success:
            body = ""
            with suppress(httpx.ResponseNotRead):
                body = response.text[:_LONGEST_BODY]
            return self._refusal(response.status_code, body, response.headers)
        if caused_by(*_UNREACHED):
            return self._unreached(causes)
        if caused_by(httpx.TimeoutException):
            fix = "try again later, or raise MODEL_TIMEOUT_SECONDS in .env"
            return TransientFault(f"The connection to {model} went silent", fix, attempts=3)
        if response is not None and "html" in response.headers.get("content-type", ""):
            return ModelFault(f"{self._address} is a web page, not an API: {self._check_url}.")
        if response is not None and (event := _error_event(connection.tail)):
            return self._refusal(500, event, httpx.Headers(), in_stream=True)
        if response is not None and error_bodies.OVERFLOW.search(str(error)):
            return ContextOverflow(model, error_bodies.stated_window(str(error)))
        if response is not None or caused_by(httpx.TransportError, TruncatedStream):
            return TransientFault(f"The reply of {model} broke off", _LATER, attempts=6)
        if missing := caused_by(ImportError):
            return ModelFault(
                f"The model {model} needs a Python package that is missing "
                f"({self._quote(str(missing))}): install it where Daedalus is installed."
            )
        said = self._quote(str(error))
        if caused_by(*_NETWORK_TROUBLE):
            cause = f"Cannot sign in to the provider of {model} ({said})"
            return TransientFault(cause, _LATER, attempts=3)
        # Nothing was sent, so the same would happen again.
        refused = EffortRefused if error_bodies.NO_EFFORT.search(said) else ModelFault
        return refused(
            f"The request to {model} could not be made ({said}): "
            f"check {self._credentials} and the provider's other settings {WHERE}."
        )

    def declined(self, finish_reason: str, text: str, tail: bytes) -> Declined | None:
        """Whether a reply that arrived without an error, and calls nothing, is a refusal."""
        ending = tail.decode(errors="replace")
        refusal = "".join(_strings(_REFUSAL, ending))
        if finish_reason != "content_filter" and not refusal:
            return None
        reasons = ", ".join(dict.fromkeys(_strings(_REASON, ending)))
        reason = (text or refusal) if refusal else reasons or "content filter"
        return Declined(self.model, self._quote(reason))

    def _unreached(self, causes: list[BaseException]) -> ModelFault:
        if any("CERTIFICATE_VERIFY_FAILED" in str(cause) for cause in causes):
            return ModelFault(
                f"The certificate of {self._address} is not trusted: "
                f"point SSL_CERT_FILE at its authority, or {self._check_url}."
            )
        cause = f"Cannot reach {self.model} at {self._address}"
        return TransientFault(cause, f"start that server, or {self._check_url}", attempts=3)

    def _refusal(
        self, status: int, body: str, headers: httpx.Headers, *, in_stream: bool = False
    ) -> ModelFault:
        model, key, said = self.model, self._credentials, self._quote(body)
        if status == 402 or error_bodies.SPENT.search(body):
            return ModelFault(
                f"The quota for {model} is spent: "
                f"add credit at the provider, or change {key} {WHERE}."
            )
        too_long = error_bodies.OVERFLOW.search(body) and status != 429
        if status == 413 or too_long or error_bodies.OVER_THE_RATE.search(body):
            return ContextOverflow(model, error_bodies.stated_window(body))
        if (in_stream or status in (400, 403)) and error_bodies.UNSAFE.search(body):
            return Declined(model, said)
        if self.sent_images:
            is_blind = bool(error_bodies.NO_VISION.search(body))
            if is_blind or (status in (400, 422) and error_bodies.BAD_IMAGE.search(body)):
                return ImagesRefused(model, said, is_blind=is_blind)
        if status in (400, 404) and (fault := self._about_the_request(body, said)):
            return fault
        if error_bodies.NO_TOOLS.search(body):
            return ToolsRefused(
                f"The model {model} cannot call tools natively: "
                "set its tool calls to text under Model profiles in the admin."
            )
        denied = ModelFault(f"Access to {model} was denied ({said}): check {key} {WHERE}.")
        if error_bodies.NO_RIGHT.search(body):
            return denied
        if error_bodies.NO_MODEL.search(body) or (status in (404, 410) and "model" in body.lower()):
            return self._no_model(said)
        if status == 401 or error_bodies.BAD_KEY.search(body):
            return ModelFault(
                f"The provider of {model} refused the API key: correct {key} {WHERE}."
            )
        if status == 403:
            return denied
        if status in (404, 405) or 300 <= status < 400:
            return self._no_api(status)
        if status in (408, 409, 429) or status >= 500:
            trouble = "is limiting requests" if status == 429 else "failed"
            detail = said if in_stream else f"HTTP {status}, {said}"
            return TransientFault(
                f"The provider of {model} {trouble} ({detail})",
                _LATER,
                attempts=1 if error_bodies.DAILY_QUOTA.search(body) else 6,
                retry_after=error_bodies.asked_wait(headers, body),
            )
        refused = EffortRefused if error_bodies.NO_EFFORT.search(body) else ModelFault
        return refused(
            f"The request to {model} was refused ({said}): "
            f"check the model and its settings {WHERE}."
        )

    def _about_the_request(self, body: str, said: str) -> ModelFault | None:
        provider, _, name = names.litellm_name(self.model).partition("/")
        if error_bodies.NEEDS_RESPONSES.search(body) and not name.startswith("responses/"):
            return ModelFault(
                f"The model {self.model} needs the Responses API ({said}): "
                f"name it {provider}/responses/{name} {WHERE}."
            )
        if error_bodies.BAD_REASONING.search(body):
            return ReasoningRefused(
                f"The provider of {self.model} refused its earlier reasoning ({said}): "
                f"rewind the task, or choose another model {WHERE}."
            )
        return None

    def _no_model(self, said: str) -> ModelFault:
        model, today = self.model, date.today()
        retirement = retirement_of(model, load_litellm().model_cost)
        if retirement and retirement.is_due(today):
            return ModelFault(
                f"The provider has no model {model}. {retirement.in_words(today)} {WHERE}."
            )
        if names.provider_of(model).id == "ollama":
            name = names.litellm_name(model).partition("/")[2]
            fix = f"run `ollama pull {name}`, or correct its name {WHERE}"
            return ModelFault(f"The provider has no model {model}: {fix}.")
        return ModelFault(f"The provider has no model {model} ({said}): correct its name {WHERE}.")

    def _no_api(self, status: int) -> ModelFault:
        fix = f"correct {self._url_setting} {WHERE}"
        if "/" not in self.model and names.provider_of(self.model).id == "openai":
            fix += f", or name the model openai/{self.model} if it has only chat completions"
        return ModelFault(f"No model API answers at {self._address} (HTTP {status}): {fix}.")

    def _quote(self, body: str) -> str:
        settings = names.provider_of(self.model).settings
        return error_bodies.quote(
            body, (s.value_in(self.environment) for s in settings if s.is_secret)
        )

    @property
    def _credentials(self) -> str:
        return names.credential_settings(self.model, self.environment)

    @property
    def _url_setting(self) -> str:
        return names.provider_of(self.model).url.name_in(self.environment)

    @property
    def _check_url(self) -> str:
        return f"check {self._url_setting} {WHERE}"

    @property
    def _address(self) -> str:
        """The base URL without its password or query."""
        url = urlsplit(names.url_of(self.model, self.environment))
        host = url.netloc.rpartition("@")[2]
        return f"{url.scheme}://{host}{url.path}" if host else "its provider"


def _error_event(tail: bytes) -> str:
    """The error that a stream ended with, after its status had said that all was well."""
    text = tail.decode(errors="replace")
    for found in reversed(list(_ERROR_EVENT.finditer(text))):
        with suppress(ValueError, RecursionError):
            return json.dumps({"error": json.JSONDecoder().raw_decode(text, found.end())[0]})
    return ""


def _strings(field: re.Pattern[str], text: str) -> Iterator[str]:
    for literal in field.findall(text):
        with suppress(ValueError):
            yield json.loads(literal)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
