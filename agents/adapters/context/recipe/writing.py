"""Writes a recipe as `.daedalus.yml`."""

from dataclasses import asdict
from typing import Any

import yaml

from agents.adapters.context.recipe.values import Recipe
from agents.adapters.servers.declared import Service


class _OneLine(dict[str, Any]):
    """A table that is written in braces, as the manual and the questions write it."""


class _Dumper(yaml.SafeDumper):
    def one_line(self, table: _OneLine) -> yaml.Node:
        return self.represent_mapping("tag:yaml.org,2002:map", table, flow_style=True)


_Dumper.add_representer(_OneLine, _Dumper.one_line)


def recipe_text(recipe: Recipe) -> str:
    top: dict[str, Any] = {name: command or "none" for name, command in recipe.commands.items()}
    top |= _given({"image": recipe.image, "variables": _OneLine(recipe.variables)})
    if recipe.services is not None:
        top["services"] = [_service(each) for each in recipe.services]
    if recipe.prepare is not None:
        top["prepare"] = recipe.prepare or "none"
    top |= _given({"mcp": {name: _given(asdict(each)) for name, each in recipe.mcp.items()}})
    return yaml.dump(top, Dumper=_Dumper, sort_keys=False, width=1000) if top else ""


def _service(service: Service) -> str | dict[str, Any]:
    given = _given(asdict(service))
    return _OneLine(given) if len(given) > 1 else service.name


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
