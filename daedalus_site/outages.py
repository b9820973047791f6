"""While the database is away, a request is answered with 503."""

import sys

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.views import defaults

from agents.api.errors import database_trouble
from agents.api.limits import refused


def server_error(request: HttpRequest) -> HttpResponse:
    """Answer an error that no view has handled, such as one in reading the session."""
    if isinstance(error := sys.exception(), OperationalError):
        return refused(request, database_trouble(error), 503)
    return defaults.server_error(request)
