"""Settings as the operator wrote them: the environment, then ./.env, then $DAEDALUS_HOME/.env."""

import io
import math
import os
import re
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from dotenv.parser import parse_stream

from agents.faults import Fault
from agents.text.decoding import exact_text
from checkpoints.store.flushing import flush, make_directories


class BadSetting(Fault):
    """A setting cannot be used. The message names it and the fix."""


def read_environment() -> dict[str, str]:
    """Read the files anew on each call, so that a corrected key needs no restart."""
    values = {**read_file(Path(".env")), **os.environ}
    return {**read_file(_named_home(values) / ".env"), **values}


def home_directory(values: Mapping[str, str]) -> Path:
    return _named_home(values).resolve()


def _named_home(values: Mapping[str, str]) -> Path:
    return Path(values.get("DAEDALUS_HOME", "").strip() or "~/.daedalus").expanduser()


def path(values: Mapping[str, str], name: str, default: Path) -> Path:
    return Path(values.get(name, "").strip() or default).expanduser().resolve()


def number(
    values: Mapping[str, str], name: str, default: int, most: int = 10**9, *, least: int = 1
) -> int:
    text = values.get(name, "").strip()
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and least <= int(text) <= most):
        raise BadSetting(f"{name} is {text!r}: set it to a whole number from {least} to {most}.")
    return int(text)


def limit(values: Mapping[str, str], name: str) -> float | None:
    """An amount above zero, or None where it is not set."""
    text = values.get(name, "").strip()
    if not text:
        return None
    if not (re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text) and float(text) > 0):
        raise BadSetting(f"{name} is {text!r}: set it to a number above 0, such as 2.5.")
    return float(text)


def budget(values: Mapping[str, str], name: str) -> float | None:
    """A limit that has a default, which the word "none" lifts: that is infinity."""
    return math.inf if values.get(name, "").strip().lower() == "none" else limit(values, name)


def flag(values: Mapping[str, str], name: str) -> bool:
    return choice(values, name, ["false", "no", "0", "true", "yes", "1"]) in ("true", "yes", "1")


def choice(values: Mapping[str, str], name: str, choices: Sequence[str]) -> str:
    """A setting's value among `choices`, in any letter case. The first is the default."""
    text = values.get(name, "").strip() or choices[0]
    for option in choices:
        if option.lower() == text.lower():
            return option
    raise BadSetting(f"{name} is {text!r}: set it to one of {', '.join(choices)}.")


def words(values: Mapping[str, str], name: str) -> list[str]:
    return values.get(name, "").replace(",", " ").split()


def secret_key(home: Path) -> str:
    """The installation's key, made on first use along with its private home."""
    file = home / "secret_key"
    try:
        make_directories(home)
        if not file.exists():
            _create_once(file, secrets.token_urlsafe(50))
        return file.read_text().strip()
    except OSError as error:
        raise BadSetting(
            f"Cannot use {home} ({error.strerror}): set DAEDALUS_HOME to a folder that you own."
        ) from error


def _create_once(file: Path, text: str) -> None:
    # A link appears whole or not at all, so processes that start together agree on one key.
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        draft.write(text)
        draft.flush()
        flush([draft.name])
        with suppress(FileExistsError):
            os.link(draft.name, file)
    flush([file.parent])


def read_file(file: Path) -> dict[str, str]:
    if not file.is_file():
        return {}
    try:
        text = exact_text(file.read_bytes())
    except (OSError, UnicodeError) as error:
        raise BadSetting(
            f"Cannot read {file.resolve()} ({error}): save it as UTF-8, readable by you."
        ) from error
    return dict(_parsed(file, text))


@lru_cache(maxsize=4)  # Every text that is masked has the files read, and parsing is slow.
def _parsed(file: Path, text: str) -> Mapping[str, str]:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    values = {}
    # The bare parser expands no dollar sign, which keys and commands may hold.
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.error:
            written = binding.original.string
            line = binding.original.line + written[: -len(written.lstrip())].count("\n")
            raise BadSetting(
                f"Line {line} of {file.resolve()} cannot be read: write it as NAME=value, "
                "with quotes around all of the value or none of it."
            )
        if binding.key and binding.value is not None:
            values[binding.key.upper()] = binding.value
    return values
