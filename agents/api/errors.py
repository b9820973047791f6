from typing import Any

from django.core.exceptions import TooManyFieldsSent, TooManyFilesSent
from django.db import OperationalError
from rest_framework.exceptions import (
    AuthenticationFailed,
    NotAuthenticated,
    Throttled,
    ValidationError,
)
from rest_framework.response import Response
from rest_framework.views import exception_handler

from agents.api.limits import RequestRate, too_many_requests
from agents.engine.database.outages import is_transient
from agents.faults import Fault
from agents.refusals import Ambiguous, Refusal
from agents.text.cleaning import storable


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Ambiguous):
        return Response({"detail": storable(str(error)), "repositories": error.choices}, status=400)
    if isinstance(error, Refusal):
        return _detail(str(error), error.status)
    if isinstance(error, Fault):
        return _detail(str(error), 503)
    if isinstance(error, OperationalError):
        return _detail(database_trouble(error), 503)
    if isinstance(error, NotAuthenticated | AuthenticationFailed):
        rate: Any = RequestRate()  # DRF refuses such requests before it throttles them.
        if not rate.allow_request(context["request"], context["view"]):
            error = Throttled(rate.wait())
    if isinstance(error, Throttled):
        sentence, seconds = too_many_requests(getattr(error, "wait", None))
        return Response({"detail": sentence}, status=429, headers={"Retry-After": seconds})
    if isinstance(error, TooManyFieldsSent | TooManyFilesSent):
        return _detail("The request has too many fields: send only those that it needs.", 400)
    if isinstance(error, RecursionError):
        return _detail("The request's JSON is nested too deeply: send a flat object.", 400)
    if isinstance(error, ValidationError):
        if isinstance(error.detail, list):  # The error belongs to no single field.
            return _detail(" ".join(map(str, error.detail)), 400)
        return Response(_sendable(error.detail), status=400)
    return exception_handler(error, context)


def database_trouble(error: OperationalError) -> str:
    if is_transient(error):  # The driver's message would reveal the database server.
        return "The database is not available: try again shortly."
    return f"The database cannot be written to ({error}): try again shortly."


def _sendable(errors: Any) -> Any:
    """Make error messages valid UTF-8: they quote input, which may hold a lone surrogate."""
    if isinstance(errors, dict):
        return {_sendable(name): _sendable(each) for name, each in errors.items()}
    return list(map(_sendable, errors)) if isinstance(errors, list) else storable(str(errors))


def _detail(sentence: str, status: int) -> Response:
    return Response({"detail": storable(sentence)}, status=status)
