"""GitHub and GitHub Enterprise Server."""

from datetime import timedelta

from agents.features.forges.clients.base import ForgePlugin
from agents.features.forges.clients.github import webhooks

PLUGIN = ForgePlugin(
    client=f"{__name__}.client.GitHub",
    noun="pull request",
    public_host="github.com",
    own_address="https://HOST/api/v3",
    token_needs="It must write Contents and Pull requests, and read Issues and Actions.",
    signature_checks={"GITHUB_WEBHOOK_SECRET": webhooks.has_signature},
    parse_event=webhooks.parse_event,
    burst=timedelta(seconds=3),
    has_app_tokens=True,
)
