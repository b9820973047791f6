"""An open socket as the hub sees it, and whether it may still be sent anything."""

import asyncio
import json
from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User

from agents.live.identity import REFUSED, Credential, auth_states, identify
from agents.refusals import Forbidden, Refusal

BROKEN = 4500  # The close code after a server error, which makes the client reconnect.


class Watcher:
    """One socket. Only the hub's thread changes it, except `outbox`, `is_sending`, `skipped`."""

    user: User
    credential: Credential

    def __init__(self, scope: dict[str, Any]) -> None:
        self._scope = scope
        self.auth_state: Any = None  # The AuthState at the last access check.
        self.is_fresh = True  # The socket has not yet been sent the current state.
        self.unsent: list[str] = []  # Messages that wait for the access check in `admit`.
        self.closing: int | None = None
        self.outbox: asyncio.Queue[list[str] | int] = asyncio.Queue()
        self.is_sending = self.skipped = False

    def check(self) -> None:
        """Authenticate the caller and check their access. Raise a Refusal if either fails."""
        caller = identify(self._scope)
        if caller is None:
            raise Forbidden
        self.user, self.credential = caller
        self.check_access()

    def check_access(self) -> None:
        """Raise a Refusal, or drop from `unsent` what the user may not see."""
        raise NotImplementedError


def admit(watchers: Collection[Watcher]) -> None:
    """Mark for closing the sockets whose users have lost access, in a fixed number of queries.

    The whole check is repeated only for one whose token, session, user or roles have changed.
    """
    now = auth_states({(watcher.user.pk, watcher.credential) for watcher in watchers})
    for watcher in watchers:
        auth_state = now[watcher.user.pk, watcher.credential]
        if auth_state != watcher.auth_state:
            try:
                watcher.check()
            except Refusal:
                watcher.closing = REFUSED
            watcher.auth_state = auth_state


def encoded(kind: str, /, **fields: Any) -> str:
    return json.dumps({"type": kind, **fields})
