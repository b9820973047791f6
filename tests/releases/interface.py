"""What programs can rely on, one line for each name.

At a release, `python -m tests.releases.interface` adds what is new to `interface.txt`.
"""

import argparse
import os
import re
from pathlib import Path

RELEASED = Path(__file__).with_name("interface.txt")
_ROOT = Path(__file__).parents[2]


def present_interface():
    return {*_commands(), *_settings(), *_routes(), *_schema()}


def released_interface():
    return set(RELEASED.read_text().splitlines())


def _commands():
    from django.core.management import get_commands, load_command_class

    from agents.client import CLIENT_COMMANDS
    from agents.client.arguments import parser_of
    from checkpoints.ddl import cli
    from daedalus_site.cli import COMMANDS

    yield from _flags("ddl", cli._parser())
    for name in COMMANDS:
        yield f"daedalus {name}"
        if name in CLIENT_COMMANDS:
            yield from _flags(f"daedalus {name}", parser_of(name))
        elif app := get_commands().get(name):
            parser = load_command_class(app, name).create_parser("daedalus", name)
            yield from _flags(f"daedalus {name}", parser)


def _flags(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(f"{command} {name}", inner)
        elif action.help != argparse.SUPPRESS and action.dest != "help":
            yield from (f"{command} {flag}" for flag in action.option_strings)


def _settings():
    names = re.findall(r"^#([A-Z0-9_]+)=", (_ROOT / ".env.example").read_text(), re.M)
    return (f"setting {name}" for name in names)


def _routes(patterns=None, prefix="/"):
    from django.urls import get_resolver

    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        if route.startswith(("/admin/", "/api/")):  # Django's own, and those of the schema.
            continue
        if hasattr(each, "url_patterns"):
            yield from _routes(each.url_patterns, route)
        else:
            yield f"route {re.sub('<[^>]*>', '*', route)}"


def _schema():
    from drf_spectacular.generators import SchemaGenerator

    schema = SchemaGenerator().get_schema(public=True)
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            named = sorted(p["name"] for p in operation.get("parameters", ()) if p["in"] != "path")
            yield from (f"{method.upper()} {path} {name}".strip() for name in ["", *named])
    for name, component in schema["components"]["schemas"].items():
        members = [*component.get("properties", ()), *component.get("enum", ())]
        yield from (f"schema {name} {member}".strip() for member in members)


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    RELEASED.touch()
    RELEASED.write_text(
        "".join(f"{x}\n" for x in sorted(released_interface() | present_interface()))
    )
