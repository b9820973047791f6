"""GitLab, on gitlab.com or self-hosted."""

from datetime import timedelta

from agents.features.forges.clients.base import ForgePlugin
from agents.features.forges.clients.gitlab import webhooks

PLUGIN = ForgePlugin(
    client=f"{__name__}.client.GitLab",
    noun="merge request",
    public_host="gitlab.com",
    own_address="https://HOST",
    token_needs="It needs the scopes api and write_repository.",
    signature_checks={
        "GITLAB_WEBHOOK_SIGNING_TOKEN": webhooks.has_signature,
        "GITLAB_WEBHOOK_SECRET": webhooks.has_secret_token,
    },
    parse_event=webhooks.parse_event,
    burst=timedelta(seconds=10),  # GitLab sends from a queue, which spreads deliveries out.
)
