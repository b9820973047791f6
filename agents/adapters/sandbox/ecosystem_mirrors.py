"""The operator's mirrors for Go, Cargo, Maven and Bundler, with whatever logins they hold."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents.adapters.sandbox.package_indexes import config_home, read_settings
from agents.text.safe_xml import parse_xml

_GO_KEYS = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE")


def go_settings(mirrors: Mapping[str, str]) -> dict[str, str]:
    lines = read_settings(config_home() / "go/env").splitlines()
    known = dict(line.strip().partition("=")[::2] for line in lines) | dict(os.environ)
    known |= {"GOPROXY": mirrors["go"]} if mirrors.get("go") else {}
    return {key: known[key] for key in _GO_KEYS if _is_usable(known.get(key))}


def cargo_index(mirrors: Mapping[str, str]) -> str | None:
    """The URL of the Cargo index that replaces the public one."""
    if url := mirrors.get("cargo"):
        # Cargo takes a plain URL for a git repository, and nearly every mirror is a sparse index.
        if url.startswith("http") and not url.endswith(".git"):
            url = f"sparse+{url}"
        url = f"{url.rstrip('/')}/" if url.startswith("sparse+") else url
    else:
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        url = _replacement(read_settings(home / "config.toml") or read_settings(home / "config"))
    return url if _is_usable(url) else None


def maven_mirrors(mirrors: Mapping[str, str]) -> dict[str, str]:
    """Each Maven mirror's URL, by the pattern of the repositories that it replaces."""
    found = {"central": mirrors["maven"]} if mirrors.get("maven") else {}
    try:
        listed = parse_xml(read_settings(Path.home() / ".m2/settings.xml")).findall(
            "mirrors/mirror"
        )
    except ValueError:
        listed = []
    for mirror in listed:
        found.setdefault(
            mirror.findtext("mirrorOf", "").strip(), mirror.findtext("url", "").strip()
        )
    return {pattern: url for pattern, url in found.items() if pattern and _is_usable(url)}


def bundler_mirrors(mirrors: Mapping[str, str]) -> dict[str, str]:
    """Each Bundler mirror's URL, by its key in Bundler's settings file."""
    text = read_settings(Path.home() / ".bundle/config")
    found = dict(re.findall(r"""(?m)^(BUNDLE_MIRROR__\S+): +["']?([^"'\s]+)""", text))
    found |= {key: url for key, url in os.environ.items() if key.startswith("BUNDLE_MIRROR__")}
    found |= {"BUNDLE_MIRROR__ALL": mirrors["gem"]} if mirrors.get("gem") else {}
    return {key: url for key, url in found.items() if "@" not in key and _is_usable(url)}


def _replacement(text: str) -> str | None:
    try:
        config: Any = tomllib.loads(text)
        name = config["source"]["crates-io"]["replace-with"]
        source = config["source"].get(name, {})
        return str(source.get("registry") or config["registries"][name]["index"])
    except (tomllib.TOMLDecodeError, LookupError, TypeError, AttributeError):
        return None


def _is_usable(value: str | None) -> bool:
    return bool(value and value.isprintable() and "${" not in value)
