"""Checking the arguments of a tool call against a JSON Schema."""

import json
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import regex

LARGEST_ARGUMENTS_BYTES = 100_000  # A fabrication's travel as one argument of a command.
_SECONDS = 0.5


def unknown_argument(tool: str, known: Collection[str], arguments: dict[str, Any]) -> str | None:
    if unknown := sorted(arguments.keys() - known):
        return f"{tool} has no argument {unknown[0][:80]!r}. It takes: {', '.join(known)}."
    return None


def first_problem(tool: str, validator: Any, arguments: Any) -> str | None:
    for error in validator.iter_errors(arguments):
        place = error.json_path.removeprefix("$").removeprefix(".") or "arguments"
        return f"Bad {place[:200]} for {tool}: {error.message[-300:]}."
    return None


def problem_with_arguments(tool: str, schema: dict[str, Any], arguments: Any) -> str | None:
    """What is wrong with a fabrication's arguments. Anyone may have written its schema."""
    try:
        size = len(json.dumps(arguments, allow_nan=False))
    except (ValueError, RecursionError):
        return f"The arguments for {tool} must be plain JSON, without NaN or deep nesting."
    if size > LARGEST_ARGUMENTS_BYTES:
        return f"The arguments for {tool} are over {LARGEST_ARGUMENTS_BYTES:,} bytes: send less."
    known = schema["properties"]
    is_closed = known and not schema.get("additionalProperties") and isinstance(arguments, dict)
    if is_closed and (problem := unknown_argument(tool, known, arguments)):
        return problem
    try:
        return first_problem(tool, _hurried_validator(schema), arguments)
    except (TimeoutError, RecursionError):
        return f"The schema of {tool} takes too long over these arguments: send shorter ones."


def _hurried_validator(schema: dict[str, Any]) -> Any:
    """A validator that raises TimeoutError once its processor time is spent."""
    # Late: it takes a tenth of a second, which the web process would pay at its start.
    from jsonschema import Draft202012Validator, ValidationError, validators

    deadline = time.thread_time() + _SECONDS

    def pattern(validator: Any, wanted: str, value: Any, part: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not regex.search(wanted, value, timeout=_SECONDS):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def hurried(check: Callable[..., Any]) -> Callable[..., Any]:
        def check_in_time(*given: Any) -> Any:
            if time.thread_time() > deadline:
                raise TimeoutError
            return check(*given)

        return check_in_time

    checks = {**Draft202012Validator.VALIDATORS, "pattern": pattern}
    timed = {keyword: hurried(check) for keyword, check in checks.items()}
    return validators.extend(Draft202012Validator, timed)(schema)
