"""The secrets that this installation knows. Whatever stores, shows or exports text masks them."""

import os
from contextlib import suppress
from functools import lru_cache

from django.conf import settings

from agents.faults import Fault
from agents.models import Installation
from agents.text.cleaning import storable
from agents.text.masking import Secrets, secrets_in

# What each source held when it could last be read.
_last_read: dict[str, dict[str, str]] = {"files": {}, "database": {}}


def without_secrets(text: str) -> str:
    """Make outside text safe to store, show and export. For many texts, use `known_secrets`."""
    return known_secrets().masked(storable(text))


def known_secrets(*, ask_database: bool = True) -> Secrets:
    # The sources are not merged, since a key that another source overrides is still a secret.
    # They are kept in locals, since a slower thread may put older values into `_last_read`.
    files, database = _last_read["files"], _last_read["database"]
    with suppress(Fault):  # A broken .env file must not stop the report that it is broken.
        files = _last_read["files"] = settings.READ_ENVIRONMENT()
    if ask_database:
        sealed = "".join(Installation.objects.values_list("sealed_providers", flat=True))
        database = _last_read["database"] = _unsealed(settings.SECRET_KEY, sealed)
    sources = [files or dict(os.environ), database]
    return _secrets_of(settings.SECRET_KEY, *(tuple(source.items()) for source in sources))


@lru_cache(maxsize=1)
def _unsealed(secret_key: str, sealed: str) -> dict[str, str]:
    return Installation(sealed_providers=sealed).providers


@lru_cache(maxsize=4)
def _secrets_of(secret_key: str, *sources: tuple[tuple[str, str], ...]) -> Secrets:
    return Secrets({secret_key}.union(*(secrets_in(dict(source)) for source in sources)))
