"""The client commands' transport on the server: the API's views, called with no HTTP or token."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.urls import resolve
from rest_framework.response import Response
from rest_framework.test import APIRequestFactory, force_authenticate

from agents.accounts.actions.users import find_user
from agents.actions.registry import row_at, sync_registry
from agents.actions.repositories import add_repository
from agents.client.transport import Reply, Transport
from agents.engine.database.migrating import migrate, refuse_newer_stores
from agents.management.address import Address
from agents.management.worker_state import adopt_worker_paths, workers_take_steps
from agents.models import Repository
from agents.refusals import Refusal


class InProcessTransport(Transport):
    """Whoever can open the database may act as any user, as they could by making a token."""

    def __init__(self, username: str | None, note: Callable[[str], None]) -> None:
        refuse_newer_stores(settings.DAEDALUS_HOME)
        migrate()
        self._user = find_user(username) if username else _first_user()
        self._note = note
        adopt_worker_paths()
        self.address = settings.DAEDALUS_URL or Address(settings.WEB_HOST, settings.WEB_PORT).url

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        factory: Any = APIRequestFactory(SERVER_NAME="localhost")  # Its stubs take no bytes.
        request = factory.generic(
            method, path, body, headers.get("Content-Type", ""), headers=headers
        )
        force_authenticate(request, self._user)
        # The API's own routes, since those of the whole site take longer to load.
        route = resolve(request.path.removeprefix("/api"), "agents.api.urls")
        response = route.func(request, **route.kwargs)
        if isinstance(response, Response):
            response.render()
        content_type = response["Content-Type"].partition(";")[0]
        return Reply(response.status_code, content_type, response.content)

    def repository(self, named: str) -> str:
        """An admin may name a folder, which adds it."""
        allowed = sync_registry()
        is_known = Repository.objects.filter(name__iexact=named).exists()
        if is_known or not (self._user.is_superuser and os.path.exists(named)):
            return named
        folder = Path(named).resolve()
        if not ((row := row_at(folder)) and allowed.vouches_for(row)):
            row = add_repository(self._user, str(folder))
            self._note(f"Added {folder} as {row.name}: tasks may use it from now on.")
        return row.name

    def lacks_workers(self) -> bool:
        return not workers_take_steps()


def _first_user() -> User:
    if user := User.objects.filter(is_active=True).order_by("-is_superuser", "id").first():
        return user
    raise Refusal(
        "There is no user yet: create one with 'daedalus user add NAME --role admin', "
        "or set DAEDALUS_SERVER and DAEDALUS_TOKEN to use a server elsewhere."
    )
