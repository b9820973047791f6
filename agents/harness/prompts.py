"""The prompts: Jinja templates in templates/prompts/ and in the prompts/ folder of any app."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from agents.text.cleaning import clipped

_PADDING = re.compile(r"([-=._* ])\1{7,}")


def render(name: str, **variables: Any) -> str:
    """The prompt NAME.md. A missing variable is an error, not an empty string."""
    return _templates().get_template(f"{name}.md").render(**variables).strip()


def compile_prompts() -> None:
    """Compile every prompt before the workers are forked, so that they share them."""
    for name in _templates().list_templates(["md"]):
        _templates().get_template(name)


def prompt_folders() -> list[Path]:
    return [settings.PROMPTS_DIR, *(Path(app.path, "prompts") for app in apps.get_app_configs())]


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(prompt_folders()),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["clipped"] = clipped
    templates.filters["squeezed"] = _squeezed
    return templates


def _squeezed(output: str) -> str:
    """A test run's output, with its rules, padding and rows of dots cut short."""
    return _PADDING.sub(r"\1\1\1", output)
