"""Calls to the API over either transport: their encoding, their retries and their errors."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from agents.client.exits import Exit, Failure, Refused, Unreachable
from agents.client.remote import not_daedalus
from agents.client.transport import Reply, Transport
from agents.retrying import next_pause, retry
from agents.text.cleaning import storable

Data = dict[str, Any]
Files = Sequence[tuple[str, bytes]]  # The name and the content of each.
T = TypeVar("T")

_ACCEPT = {"Accept": "application/json"}
_PAUSES_AFTER_A_LOST_REPLY = (0.5, 1, 2)
_PAUSE_IN_AN_OUTAGE = 0.5
_FROM_A_PROXY = (502, 503, 504)


def new_key() -> str:
    return os.urandom(12).hex()


class Api:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._on_outage: Callable[[str], None] | None = None

    def patient(self, on_outage: Callable[[str], None]) -> "Api":
        """The same API, whose calls wait for as long as the server or its database is away."""
        api = Api(self.transport)
        api._on_outage = on_outage
        return api

    def page_of(self, task_id: int) -> str:
        return f"{self.transport.address}/tasks/{task_id}/"

    def status(self, task_id: int | None) -> Data:
        return self._get("/api/status", "phase_label", task=task_id)

    def logs(self, task_id: int | None, after: int) -> Data:
        return self._get("/api/logs", "logs", task=task_id, after=after)

    def last_seq(self, task_id: int) -> int:
        path = f"/api/v1/tasks/{task_id}/events/"
        last = self._get(path, "results", ordering="-seq", page_size=1)["results"]
        return last[0]["seq"] if last else 0

    def approval(self, approval_id: int) -> Data:
        try:
            return self._get(f"/api/v1/approvals/{approval_id}/", "triggers")
        except Refused as refusal:
            if refusal.status != 404:
                raise
            sentence = f"There is no approval {approval_id}: 'daedalus status' names what waits."
            raise Refused(sentence, 404) from None

    def diff(self, approval_id: int) -> str:
        return self._call("GET", f"/api/v1/approvals/{approval_id}/diff/", {}, b"", _plain_text)

    def submit(self, fields: Data, files: Files, key: str) -> Data:
        return self._post("/api/task", "intent", fields, files, key)

    def message(self, task_id: int, fields: Data, files: Files = ()) -> Data:
        return self._post(f"/api/v1/tasks/{task_id}/message/", "task_id", fields, files)

    def stop(self, task_id: int) -> Data:
        return self._post(f"/api/v1/tasks/{task_id}/stop/", "task_id", {})

    def decide(self, approval_id: int, **fields: Any) -> Data:
        return self._post(f"/api/v1/approvals/{approval_id}/decide/", "approval_id", fields)

    def _get(self, path: str, expected: str, **query: Any) -> Data:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return self._call("GET", f"{path}?{given}", {}, b"", partial(_object_with, expected))

    def _post(
        self,
        path: str,
        expected: str,
        fields: Data,
        files: Files = (),
        key: str = "",
    ) -> Data:
        """Every try has the same Idempotency-Key, so the server acts once."""
        body, content_type = _encoded(fields, files)
        headers = {"Content-Type": content_type, "Idempotency-Key": key or new_key()}
        return self._call("POST", path, headers, body, partial(_object_with, expected))

    def _call(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes,
        read: Callable[[Reply], T | None],
    ) -> T:
        """`read` gives None for a reply that Daedalus would not send."""
        is_in_doubt = False

        def attempt() -> T:
            reply = self.transport.send(method, path, {**_ACCEPT, **headers}, body)
            if reply.status >= 400:
                raise self._failure(reply)
            if (result := read(reply)) is None:
                raise not_daedalus(self.transport.address, "its reply is not that of the API")
            return result

        def pause_after(failure: Failure, failures: int) -> float | None:
            nonlocal is_in_doubt
            if isinstance(failure, Unreachable):
                is_in_doubt = failure.may_have_arrived = is_in_doubt or failure.may_have_arrived
            elif not (method == "GET" and getattr(failure, "status", 0) in (429, 503)):
                return None
            if self._on_outage:
                if failures == 1:
                    cause = str(failure).rpartition(": ")[0] or failure
                    self._on_outage(f"{cause}. Waiting for it.")
                return _PAUSE_IN_AN_OUTAGE
            if method == "POST" and is_in_doubt:
                return next_pause(_PAUSES_AFTER_A_LOST_REPLY, failures)
            return None

        return retry(attempt, Failure, pause_after)

    def _failure(self, reply: Reply) -> Failure:
        address, data = self.transport.address, _json_object(reply)
        detail = data["detail"] if isinstance(data.get("detail"), str) else ""
        if detail and reply.status == 401:
            return Failure(
                f"{address} refuses DAEDALUS_TOKEN, which is wrong, expired or revoked: "
                "make a new token on your account's page.",
                Exit.NO_SERVER,
            )
        if detail and (reply.status != 404 or self._is_daedalus()):
            hint = " To choose one, use --repo." if "repositories" in data else ""
            return Refused(detail + hint, reply.status)
        if reply.status == 400 and data and all(isinstance(x, list) for x in data.values()):
            wrong = (f"{name}: {' '.join(map(str, errors))}" for name, errors in data.items())
            return Refused(" ".join(wrong), 400)
        if reply.status == 413:
            return Refused(f"{address} takes no request this large: send less.", 413)
        if reply.status in (500, *_FROM_A_PROXY):
            return Unreachable(
                f"{address} does not answer (HTTP status {reply.status}): "
                "check that Daedalus runs there, and read its log.",
                may_have_arrived=True,
            )
        if reply.status == 400:
            return Failure(
                f"{address} refuses the request as malformed: if it is Daedalus, add that host's "
                "name to DAEDALUS_ALLOWED_HOSTS there, and otherwise correct DAEDALUS_SERVER.",
                Exit.NO_SERVER,
            )
        return not_daedalus(address, f"HTTP status {reply.status}")

    def _is_daedalus(self) -> bool:
        """Other frameworks word a 404 as ours does."""
        return "needs_you" in _json_object(self.transport.send("GET", "/api/v1/inbox/", {}, b""))


def _plain_text(reply: Reply) -> str | None:
    return reply.body.decode(errors="replace") if reply.content_type == "text/plain" else None


def _object_with(field: str, reply: Reply) -> Data | None:
    return data if field in (data := _json_object(reply)) else None


def _json_object(reply: Reply) -> Data:
    try:
        data = json.loads(reply.body)
    except ValueError:
        return {}
    return data if isinstance(data, dict) else {}


def _encoded(fields: Data, files: Files) -> tuple[bytes, str]:
    given = {
        name: storable(value) if isinstance(value, str) else value
        for name, value in fields.items()
        if value is not None
    }
    if not files:
        return json.dumps(given, ensure_ascii=False).encode(), "application/json"
    from urllib3 import encode_multipart_formdata  # Slow to import.

    parts: list[Any] = [(name, str(value)) for name, value in given.items()]
    parts += [("attachments", (storable(name), content)) for name, content in files]
    return encode_multipart_formdata(parts)
