"""Rate limits on guessing secrets. They expire, and spare browsers that the user has used."""

import ipaddress
import math
import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.core import signing
from django.utils import timezone
from django.utils.crypto import salted_hmac

from agents.accounts.models import Attempt
from agents.engine.locks import locked_database
from agents.refusals import Refusal

WINDOW = timedelta(minutes=15)
PER_CLIENT_AND_NAME = 5
PER_NAME = 25
PER_ADDRESS = 50
BROWSER_MEMORY = timedelta(days=365)

_BROWSER_SALT = "daedalus.known-browser"


class TooManyAttempts(Refusal):
    status = 429


@dataclass(frozen=True)
class Caller:
    address: str
    browser_mark: str = ""


def mark_for_browser(user: User) -> str:
    """Return a signed cookie value which shows that the user has signed in from a browser."""
    return signing.dumps([_folded(user.username), secrets.token_hex(8)], salt=_BROWSER_SALT)


def sign_in_limits(caller: Caller, name: str) -> dict[str, int]:
    """Return the limits on a sign-in. The first is for this caller and this user name."""
    name = _folded(name)
    if browser := _known_browser(caller.browser_mark, name):
        return {f"browser {browser}": PER_CLIENT_AND_NAME}
    network = network_of(caller.address)
    return {
        f"pair {network} {name}": PER_CLIENT_AND_NAME,
        f"name {name}": PER_NAME,
        f"address {network}": PER_ADDRESS,
    }


def count_attempt(limits: dict[str, int]) -> list[Attempt]:
    """Count an attempt before checking it, so that parallel guesses are all counted.

    A refused attempt does not count, so trying on never lengthens the wait.
    """
    now = timezone.now()
    counters = {_hashed(name): most for name, most in limits.items()}
    with locked_database():
        Attempt.objects.filter(time__lte=now - WINDOW).delete()
        waits = [
            attempt.time + WINDOW - now
            for counter, most in counters.items()
            for attempt in Attempt.objects.filter(counter=counter).order_by("-time")[
                most - 1 : most
            ]
        ]
        if not waits:
            return [Attempt.objects.create(counter=counter, time=now) for counter in counters]
    minutes = math.ceil(max(waits) / timedelta(minutes=1))
    raise TooManyAttempts(f"Too many attempts: try again in {minutes} minute{'s' * (minutes > 1)}.")


def forgive(attempts: list[Attempt]) -> None:
    """After a correct guess, clear the caller's count. Attempts by others still count."""
    Attempt.objects.filter(counter=attempts[0].counter).delete()
    Attempt.objects.filter(pk__in=[attempt.pk for attempt in attempts]).delete()


def network_of(address: str) -> str:
    """Return the network to count an address under. An IPv6 subscriber has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


def _known_browser(mark: str, name: str) -> str | None:
    try:
        marked, browser = signing.loads(mark, salt=_BROWSER_SALT, max_age=BROWSER_MEMORY)
    except signing.BadSignature:
        return None
    return browser if marked == name else None


def _folded(name: str) -> str:
    return User.normalize_username(name).strip().casefold()


def _hashed(counter: str) -> str:
    return salted_hmac("daedalus.attempts", ascii(counter), algorithm="sha256").hexdigest()
