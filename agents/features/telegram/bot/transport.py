"""HTTP for the bot library, which alone would fail on a proxy's error page or an odd update."""

import json
import logging
import re
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from telegram import Message, TelegramObject, Update
from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

logger = logging.getLogger(__name__)

_UNSTATED_PAUSE_SECONDS = 5


class NoSuchMethod(TelegramError):
    """A 404: an unknown method, a wrong address or a malformed token."""


class Transport(HTTPXRequest):
    async def do_request(
        self, url: str, method: str, *arguments: Any, **options: Any
    ) -> tuple[int, bytes]:
        status, payload = await super().do_request(url, method, *arguments, **options)
        if method == "GET":  # A file's bytes. Every call of the API is a POST.
            if status != HTTPStatus.OK:
                raise BadRequest(f"status {status}")
            return status, payload
        answer = _json_object(payload)
        if status == HTTPStatus.OK and "result" in answer:
            result = _readable(url.rpartition("/")[2], answer["result"])
            return status, json.dumps({"result": result}).encode()
        if isinstance(answer.get("error_code"), int):
            status = answer["error_code"]
        reason = str(answer.get("description") or f"status {status}")
        if status == HTTPStatus.NOT_FOUND:
            raise NoSuchMethod(reason)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise BadRequest(reason)
        if status == HTTPStatus.TOO_MANY_REQUESTS and not answer.get("parameters"):
            stated = re.search(r"retry after ([1-9][0-9]*)", reason)
            raise RetryAfter(int(stated[1]) if stated else _UNSTATED_PAUSE_SECONDS)
        if "ok" not in answer or status < HTTPStatus.BAD_REQUEST:
            # So a proxy's 403 does not pass for a person who has blocked the bot.
            raise NetworkError(f"status {status}, and not from a Bot API")
        return status, payload


def _json_object(payload: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(payload.decode(errors="replace")), dict):
            return found
    return {}


def _readable(method: str, result: Any) -> Any:
    if method == "getUpdates":
        return [_readable_update(update) for update in result]
    if method.startswith(("send", "edit")) and not _is_read_as(Message, result):
        return True  # The message was delivered, so it must not be sent again.
    return result


def _readable_update(update: dict[str, Any]) -> dict[str, Any]:
    """Empty an update that the library cannot parse. Anyone can send a newer kind."""
    if _is_read_as(Update, update):
        return update
    logger.warning("Skipping Telegram update %s, which cannot be read", update["update_id"])
    return {"update_id": update["update_id"]}


def _is_read_as(kind: type[TelegramObject], data: Any) -> bool:
    try:
        kind.de_json(data)
    except Exception:
        return False
    return True
