"""Whether a webhook's delivery comes from the forge."""

import base64
import hmac
import time
from collections.abc import Mapping

from agents.refusals import Refusal

SECRET_SETTINGS = {
    "github": ("GITHUB_WEBHOOK_SECRET",),
    "gitlab": ("GITLAB_WEBHOOK_SIGNING_TOKEN", "GITLAB_WEBHOOK_SECRET"),  # The stronger first.
}
_CLOCK_SLACK_SECONDS = 300


class NotGenuine(Refusal):
    status = 401


def secret_setting(kind: str, environment: Mapping[str, str]) -> str:
    """The name of the one in force, or ""."""
    return next((n for n in SECRET_SETTINGS[kind] if environment.get(n, "").strip()), "")


def require_genuine(
    kind: str, headers: Mapping[str, str], body: bytes, environment: Mapping[str, str]
) -> None:
    """`headers` must not mind case."""
    setting = secret_setting(kind, environment)
    if not setting:
        raise NotGenuine(f"Webhooks are off: set {' or '.join(SECRET_SETTINGS[kind])} in Daedalus.")
    secret = environment[setting].strip()
    if kind == "github":
        expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
        is_genuine = _same(headers.get("X-Hub-Signature-256", ""), expected)
    elif setting == "GITLAB_WEBHOOK_SECRET":
        is_genuine = _same(headers.get("X-Gitlab-Token", ""), secret)
    else:
        is_genuine = _is_signed(headers, body, secret)
    if not is_genuine:
        raise NotGenuine(f"The delivery does not match {setting}: give the webhook that value.")


def _is_signed(headers: Mapping[str, str], body: bytes, token: str) -> bool:
    """As the Standard Webhooks specification has it."""
    timestamp = headers.get("webhook-timestamp", "")
    try:
        key = base64.b64decode(token.removeprefix("whsec_"), validate=True)
        age = abs(int(time.time()) - int(timestamp))
    except ValueError:
        return False
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
    matches = any(_same(each, expected) for each in headers.get("webhook-signature", "").split())
    if key and matches and age > _CLOCK_SLACK_SECONDS:
        raise NotGenuine("The signature is over five minutes old: check both machines' clocks.")
    return bool(key) and matches


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
