"""The outside parties that the smoke test knows, and the settings of each."""

from fnmatch import fnmatch

from agents.adapters.providers.settings import PROVIDERS

# A party is tried if the file holds any of its settings.
SERVICES = {
    "GitHub": ("GITHUB_TOKEN", "GITHUB_API_URL", "SMOKE_GITHUB_REPO", "SMOKE_GITHUB_ISSUE"),
    "GitLab": ("GITLAB_TOKEN", "GITLAB_URL", "SMOKE_GITLAB_REPO", "SMOKE_GITLAB_ISSUE"),
    "Telegram": ("TELEGRAM_*",),
    "Mail": ("EMAIL_URL", "EMAIL_FROM", "SMOKE_EMAIL_TO"),
}
FOR_ALL = ("SANDBOX", "SANDBOX_IMAGE", "REASONING_EFFORT", "*_PROXY", "*_CA_BUNDLE", "SSL_CERT_*")


def model_setting(provider):
    return f"SMOKE_{provider.id.upper()}_MODEL"


def names_of(provider):
    return [model_setting(provider), *(name for each in provider.settings for name in each.names)]


def those_of(patterns, settings):
    return {
        name: value
        for name, value in settings.items()
        if any(fnmatch(name, pattern) for pattern in patterns)
    }


def unknown_names(settings):
    """These could be misspelt, or lead to a real installation's home, database or repositories."""
    groups = (*map(names_of, PROVIDERS.values()), *SERVICES.values(), FOR_ALL)
    known = [pattern for group in groups for pattern in group]
    return sorted(settings.keys() - those_of(known, settings).keys())
