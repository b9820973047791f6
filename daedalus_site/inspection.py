"""`daedalus inspect`."""

import json
import sys
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agents.adapters.context.loader import RepositoryContext, inspect_repository
from agents.adapters.context.recipe.parsing import recipe_at
from agents.adapters.context.recipe.values import COMMANDS, FILE_NAME, Recipe
from agents.adapters.context.recipe.writing import recipe_text
from agents.faults import Fault

_NOT_SHOWN = ("conventions", "manifest_digest", "setup_inputs", "builds", "detected_services")


def inspect(arguments: list[str]) -> None:
    parser = ArgumentParser(
        prog="daedalus inspect", description="Show what the context loader finds. Runs nothing."
    )
    parser.add_argument("path", type=Path)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true")
    output.add_argument("--write", action="store_true", help=f"write a first {FILE_NAME}")
    options = parser.parse_args(arguments)
    try:
        context = inspect_repository(options.path)
        if options.write:
            _write(options.path / FILE_NAME, context)
            return
        found = _findings(context, recipe_at(options.path))
    except Fault as fault:
        sys.exit(f"daedalus: {fault}")
    print(json.dumps(found, indent=2) if options.json else _as_text(found, context))


def _findings(context: RepositoryContext, own: Recipe) -> dict[str, Any]:
    found = {name: value for name, value in asdict(context).items() if name not in _NOT_SHOWN}
    found |= {f"{purpose}_command": command for purpose, command in own.commands.items()}
    recipe = asdict(own.over(context.detected_services))
    sources = dict.fromkeys((f"{purpose}_command" for purpose in own.commands), FILE_NAME)
    detected = context.detected_services.source if context.detected_services else ""
    for name in ("image", "services", "variables", "prepare", "mcp"):
        found[name] = recipe[name]
        if found[name]:
            sources[name] = FILE_NAME if getattr(own, name) else detected
    return found | {"services": list(recipe["services"] or ()), "sources": sources}


def _as_text(found: dict[str, Any], context: RepositoryContext) -> str:
    warnings, sources = found.pop("warnings"), found.pop("sources")
    optional = {
        "passed_over": [each.reason for each in context.passed_over],
        "pins": list(map(str, context.pins)),
        "image": found["image"],
        "services": [f"{each['name']} {each['version']}".strip() for each in found["services"]],
        "variables": [f"{name}={value}" for name, value in found["variables"].items()],
        "prepare": found["prepare"],
        "mcp": list(found["mcp"]),
    }
    lines = []
    for name, value in (found | optional).items():
        shown = ", ".join(value) if isinstance(value, list) else value
        lacking = "none" if name in sources or name in optional else "unknown"
        source = f"  (from {sources[name]})" if name in sources else ""
        lines.append(f"{name.replace('_', ' '):18}{shown or lacking}{source}")
    return "\n".join([*lines, *(f"warning: {warning}" for warning in warnings)])


def _write(path: Path, context: RepositoryContext) -> None:
    """Commands are comments: while they are detected, they follow the repository's manifests."""
    commands = {name: getattr(context, f"{name}_command") for name in COMMANDS}
    detected = recipe_text(Recipe({name: text for name, text in commands.items() if text}))
    text = "# How Daedalus runs this repository. What is commented out is detected.\n"
    text += "".join(f"# {line}\n" for line in detected.splitlines())
    if found := context.detected_services:
        recipe = Recipe({}, "", found.variables, found.services, found.prepare or None)
        text += recipe_text(recipe)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Fault(f"{path} exists already: edit it, or remove it first.") from None
    except OSError as error:
        raise Fault(f"{path} could not be written ({error.strerror}).") from error
    print(f"Wrote {path}. It takes effect once it is committed.")
