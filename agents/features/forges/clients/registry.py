"""Finds a forge's package, and through it calls the API or checks and parses a webhook."""

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from urllib.parse import parse_qs

from django.utils.module_loading import import_string

from agents.adapters.workspace.forge_hosts import FORGES, ForgeHost
from agents.features.forges.clients.base import BadSignature, ForgeClient, ForgePlugin
from agents.features.forges.clients.events import WebhookEvent
from agents.refusals import Refusal

NAMES = {kind: forge.name for kind, forge in FORGES.items()}


def plugin_for(kind: str) -> ForgePlugin:
    return import_string(f"{__package__}.{kind}.PLUGIN")


def connected(host: ForgeHost) -> closing[ForgeClient]:
    return closing(import_string(plugin_for(host.kind).client)(host))


def secret_setting(kind: str, environment: Mapping[str, str]) -> str:
    """The name of the setting whose secret the forge's webhooks must prove, or "" if unset."""
    settings = plugin_for(kind).signature_checks
    return next((name for name in settings if environment.get(name, "").strip()), "")


def verify_signature(
    kind: str, headers: Mapping[str, str], body: bytes, environment: Mapping[str, str]
) -> None:
    """Raise BadSignature unless the forge sent this. `headers` must be case-insensitive."""
    checks, setting = plugin_for(kind).signature_checks, secret_setting(kind, environment)
    if not setting:
        raise BadSignature(f"Webhooks are off: set {' or '.join(checks)} in Daedalus's Settings.")
    if not checks[setting](headers, body, environment[setting].strip()):
        raise BadSignature(f"The delivery does not match {setting}: give the webhook that value.")


def parse_delivery(
    host: ForgeHost, headers: Mapping[str, str], body: bytes, label: str
) -> WebhookEvent:
    parse_event = plugin_for(host.kind).parse_event
    try:
        is_form = body.startswith(b"payload=")  # GitHub's default content type.
        payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
        parsed = parse_event(headers, payload, label.casefold(), host.web_url)
        if not all(isinstance(each["text"], str) for each in parsed.quotations):
            raise TypeError
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Refusal(
            "The body is not an event as the forge sends it: use the webhook's standard payload."
        ) from None
    subject = (parsed.event, parsed.project_url, parsed.number, parsed.commit, parsed.subject_id)
    identity = ascii((*subject, parsed.sender_id, parsed.occurrence)).encode()
    return replace(parsed, fingerprint=sha256(identity if parsed.kind else body).hexdigest())
