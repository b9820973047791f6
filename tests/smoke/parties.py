"""The outside parties that the smoke test knows, and the settings of each."""

from fnmatch import fnmatch

# A party is tried if the file holds any setting that fits one of its patterns.
PROVIDERS = {
    "OpenAI": ("OPENAI_*", "SMOKE_OPENAI_MODEL"),
    "Anthropic": ("ANTHROPIC_*", "SMOKE_ANTHROPIC_MODEL"),
    "Gemini": ("GEMINI_*", "SMOKE_GEMINI_MODEL"),
    "OpenRouter": ("OPENROUTER_*", "SMOKE_OPENROUTER_MODEL"),
    "Azure": ("AZURE_*", "SMOKE_AZURE_MODEL"),
    "Bedrock": ("AWS_*", "BEDROCK_*", "SMOKE_BEDROCK_MODEL"),
    "Vertex AI": ("VERTEX*", "GOOGLE_APPLICATION_CREDENTIALS", "SMOKE_VERTEX_MODEL"),
    "Ollama": ("OLLAMA_*", "SMOKE_OLLAMA_MODEL"),
}
SERVICES = {
    "GitHub": ("GITHUB_TOKEN", "GITHUB_API_URL", "SMOKE_GITHUB_REPO", "SMOKE_GITHUB_ISSUE"),
    "GitLab": ("GITLAB_TOKEN", "GITLAB_URL", "SMOKE_GITLAB_REPO", "SMOKE_GITLAB_ISSUE"),
    "Telegram": ("TELEGRAM_*",),
    "Mail": ("EMAIL_URL", "EMAIL_FROM", "SMOKE_EMAIL_TO"),
}
FOR_ALL = ("SANDBOX", "SANDBOX_IMAGE", "REASONING_EFFORT", "*_PROXY", "*_CA_BUNDLE", "SSL_CERT_*")


def those_of(patterns, settings):
    return {
        name: value
        for name, value in settings.items()
        if any(fnmatch(name, pattern) for pattern in patterns)
    }


def unknown_names(settings):
    """These could be misspelt, or lead to a real installation's home, database or repositories."""
    known = [each for group in (*PROVIDERS.values(), *SERVICES.values(), FOR_ALL) for each in group]
    return sorted(settings.keys() - those_of(known, settings).keys())
