"""Saying why a program failed."""

import json

from acp import RequestError

from agents.adapters.outside.connection import Misbehaved
from agents.adapters.outside.launch import NOT_FOUND, OLD_NODE
from agents.adapters.outside.programs import Program
from agents.faults import Fault

_SHOWN_CHARACTERS = 500
_STOPS = {
    "max_tokens": "stopped, since a reply was too long",
    "max_turn_requests": "stopped at its own limit of model calls",
    "refusal": "stopped, since its model refused to go on",
    "cancelled": "broke off its own turn",
}


def describe_end(
    program: Program, exit_code: int | None, said: str, *, in_image: bool
) -> Exception:
    """For a program that is gone. `said` is its standard error."""
    last_words = " ".join(said.split())[-_SHOWN_CHARACTERS:]
    place = "in the sandbox's image" if in_image else "on the server's PATH"
    if exit_code == OLD_NODE and program.node and not last_words:
        return Fault(f"{program.needs_node(place)}, then resume the task.")
    if exit_code == NOT_FOUND and not last_words:
        how = f"install it there with `{program.install}`" if program.install else "put it there"
        return Fault(f"`{program.command[0]}` is not {place}: {how}, then resume the task.")
    how = "closed its output" if exit_code is None else f"ended with exit code {exit_code}"
    return Misbehaved(f"{how} before its turn did" + (f" ({last_words})" if last_words else ""))


def describe_error(error: RequestError) -> str:
    details = f": {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
    return f"{error}{details}"


def describe_stop(reason: str) -> str:
    return _STOPS[reason]
