"""The OpenID Connect code flow with PKCE. Imported on first use, since Authlib loads slowly."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoOAuth2App, OAuth
from django.conf import settings
from django.http import HttpRequest
from joserfc.errors import JoseError

from agents.accounts.actions.single_sign_on import OidcIdentity
from agents.faults import Fault
from agents.queries.links import page_url
from agents.refusals import Refusal

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_REFUSALS = (AuthlibBaseError, JoseError)
_FAULTS = (OSError, ValueError, KeyError, RuntimeError)


def callback_url() -> str:
    return page_url("sso_callback")


def check_provider() -> None:
    try:
        _client().fetch_jwk_set()
    except (*_REFUSALS, *_FAULTS) as error:
        raise Fault(f"The provider cannot be used ({error}): check OIDC_ISSUER.") from error


def sign_in_url(request: HttpRequest) -> str:
    """Return the provider's sign-in URL, and keep the state and nonce in the session."""
    with _explained():
        return _client().authorize_redirect(request, callback_url())["Location"]


def verified_identity(request: HttpRequest) -> OidcIdentity:
    """Return who signed in. Authlib checks the state and the ID token's signature and claims."""
    with _explained():
        client = _client()
        token = client.authorize_access_token(request)
        claims: dict[str, Any] = token.get("userinfo") or {}
        if not (_text(claims, "sub") and _text(claims, "iss")):
            raise AuthlibBaseError("missing_id_token")
        issuer, subject = claims["iss"], claims["sub"]
        if "email" not in claims and "userinfo_endpoint" in client.server_metadata:
            claims = claims | client.userinfo(token=token)
    return OidcIdentity(
        issuer=issuer,
        subject=subject,
        username=_text(claims, "preferred_username") or _text(claims, "email"),
        verified_email=_text(claims, "email") if claims.get("email_verified") is True else "",
        first_name=_text(claims, "given_name") or _text(claims, "name"),
        last_name=_text(claims, "family_name") if _text(claims, "given_name") else "",
    )


def _client() -> DjangoOAuth2App:
    # A new client each time, so that a signing key which the provider withdrew is not cached.
    return OAuth().register(
        "provider",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email profile",
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT_SECONDS,
        },
    )


def _text(claims: dict[str, Any], name: str) -> str:
    value = claims.get(name)
    return value if isinstance(value, str) and value.isprintable() else ""


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _REFUSALS as error:
        logger.warning("Single sign-on was refused: %.300r", str(error))
        raise Refusal(
            "Single sign-on did not succeed: try again, or ask an admin to read the server's log."
        ) from error
    except _FAULTS as error:
        logger.warning("The single sign-on provider cannot be used: %.300r", error)
        raise Fault(
            "The single sign-on provider gives no usable answer: try again shortly, "
            "or ask an admin to check OIDC_ISSUER."
        ) from error
