"""Writes a recipe as `.daedalus.yml`."""

from dataclasses import asdict
from typing import Any

import yaml

from agents.adapters.context.recipe.values import Recipe
from agents.adapters.servers.declared import Service


def recipe_text(recipe: Recipe) -> str:
    top: dict[str, Any] = {name: command or "none" for name, command in recipe.commands.items()}
    top |= _given({"image": recipe.image, "variables": dict(recipe.variables)})
    if recipe.services is not None:
        top["services"] = [_service(each) for each in recipe.services]
    if recipe.prepare is not None:
        top["prepare"] = recipe.prepare or "none"
    top |= _given({"mcp": {name: _given(asdict(each)) for name, each in recipe.mcp.items()}})
    return yaml.safe_dump(top, sort_keys=False, width=1000) if top else ""


def _service(service: Service) -> str | dict[str, Any]:
    given = _given(asdict(service))
    return given if len(given) > 1 else service.name


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
