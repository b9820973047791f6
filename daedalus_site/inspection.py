"""`daedalus inspect`."""

import json
import sys
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path

from agents.adapters.context.loader import inspect_repository
from agents.faults import Fault

_FOR_PROMPTS_ONLY = ("conventions", "manifest_digest", "setup_inputs")


def inspect(arguments: list[str]) -> None:
    parser = ArgumentParser(
        prog="daedalus inspect", description="Show what the context loader finds. Runs nothing."
    )
    parser.add_argument("path", type=Path)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)
    try:
        context = asdict(inspect_repository(options.path))
    except Fault as fault:
        sys.exit(f"daedalus: {fault}")
    found = {name: value for name, value in context.items() if name not in _FOR_PROMPTS_ONLY}
    if options.json:
        print(json.dumps(found, indent=2))
        return
    warnings = found.pop("warnings")
    for name, value in found.items():
        shown = ", ".join(value) if isinstance(value, list) else value
        print(f"{name.replace('_', ' '):18}{shown or 'unknown'}")
    for warning in warnings:
        print(f"warning: {warning}")
