from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from agents.accounts.actions.tokens import use_token
from agents.accounts.models import ApiToken


class TokenAuthentication(BaseAuthentication):
    """An API token, as either `Token T` or `Bearer T`."""

    for_metrics = False

    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        token = token_in(get_authorization_header(request), for_metrics=self.for_metrics)
        if token is None:
            return None
        # This is checked here, since a view can replace its permission classes.
        if token.read_only and request.method not in SAFE_METHODS:
            raise PermissionDenied("This token is read-only: use one that may write.")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Token"


class ScraperAuthentication(TokenAuthentication):
    """Also accepts tokens that are valid only for /metrics."""

    for_metrics = True


def token_in(authorization: bytes, *, for_metrics: bool = False) -> ApiToken | None:
    """Return the token in an Authorization header, or None if it uses another scheme."""
    scheme, _, secret = authorization.strip().partition(b" ")
    if scheme.lower() not in (b"token", b"bearer"):
        return None
    token = use_token(secret.strip().decode("latin-1"))
    if token is None:
        raise AuthenticationFailed("This token is unknown, expired or revoked: make a new one.")
    if token.metrics_only and not for_metrics:
        raise AuthenticationFailed("This token opens only /metrics: use another here.")
    return token
