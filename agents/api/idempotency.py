import hashlib
import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.requests import caller
from agents.engine.locks import locked_database
from agents.models import Receipt
from agents.refusals import Conflict
from agents.web.uploads import uploaded_files

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location=OpenApiParameter.HEADER,
    description="Sent again with the same key, the request has no further effect.",
)


def idempotent(view: Callable[..., Any]) -> Callable[..., Response]:
    """With an Idempotency-Key, a repeat gets the first reply and has no effect.

    For views that only write to the database, since they run in the receipt's transaction.
    """

    @wraps(view)
    def once(request: Request, **arguments: Any) -> Response:
        key = request.headers.get("Idempotency-Key")
        if not key:
            return view(request, **arguments)
        keys = [file.key for file in uploaded_files(request)]  # Checked here, before the lock.
        body = _digest([request.data, keys] if keys else request.data)
        with locked_database():
            receipt, is_new = Receipt.objects.get_or_create(
                user=caller(request), key=_digest([request.path, key]), defaults={"request": body}
            )
            if is_new:
                response = view(request, **arguments)
                receipt.reply = {"status": response.status_code, "data": response.data}
                receipt.save(update_fields=["reply"])
        if receipt.request != body:
            raise Conflict("That idempotency key belongs to another request: use a new one.")
        return Response(receipt.reply["data"], status=receipt.reply["status"])

    return once


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
