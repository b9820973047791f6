"""The part of the host's file system that bubblewrap shows."""

import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from agents.adapters.sandbox.backend import Access
from agents.adapters.sandbox.toolchain import this_minute

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Named one by one, because a server that runs as root could read every secret in /etc.
_ETC = """
    alternatives ca-certificates crypto-policies debian_version fonts hosts java java-*
    ld.so.cache ld.so.conf ld.so.conf.d localtime mime.types nsswitch.conf os-release perl
    pki/ca-trust pki/tls/cert.pem pki/tls/certs pki/tls/openssl.cnf protocols python3* services
    ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone maven/m2.conf maven/logging
"""
_CONFIGURATION_UNDER_SYSTEM = ("/usr/etc", "/usr/local/etc")
_MOST_LINKS = 40


def host_mounts(access: Access, copy: Callable[[bytes, str], list[str]]) -> list[str]:
    """Mount options in which the innermost rule for a path decides.

    `copy` gives the options that put bytes at a place, which is quicker than a mount.
    """
    hidden = frozenset(map(os.path.realpath, access.hidden))
    minute = this_minute()
    tools, tool_links = _tools(tuple(access.tools), hidden, minute)
    links = dict(tool_links)
    rules = dict.fromkeys(filter(os.path.exists, tools), "--ro-bind")
    private = _resolve([Path.home(), *_CONFIGURATION_UNDER_SYSTEM], {})
    rules |= dict.fromkeys([*hidden, *private], "hide")
    rules |= dict.fromkeys(_resolve(access.read_only, links), "--ro-bind")
    rules |= dict.fromkeys(_resolve(access.writable, links), "--bind")

    options: list[str] = []
    for name, rule in sorted(rules.items()):  # A directory sorts before what it holds.
        if rule == _inherited_rule(name, rules):
            continue
        if rule == "--ro-bind" and (setting := _plain_setting(name, minute)) is not None:
            options += copy(setting, name)
        elif rule != "hide":
            options += [rule, name, name]
        elif os.path.isdir(name):
            options += ["--tmpfs", name]
        elif os.path.exists(name):
            options += ["--ro-bind", os.devnull, name]
    for link, target in links.items():
        if _inherited_rule(link, rules) == "hide" and not link.startswith(("/proc/", "/dev/")):
            options += ["--symlink", target, link]
    return options


@functools.lru_cache(maxsize=8)
def _tools(
    tools: tuple[Path, ...], hidden: frozenset[str], minute: int
) -> tuple[list[str], dict[str, str]]:
    links: dict[str, str] = {}
    found = _resolve([*_system_paths(), *tools], links)
    return [path for path in found if not any(map(Path(path).is_relative_to, hidden))], links


@functools.lru_cache(maxsize=256)
def _plain_setting(name: str, minute: int) -> bytes | None:
    is_file = name.startswith("/etc/") and os.path.isfile(name)
    is_plain = is_file and os.access(name, os.R_OK) and not os.access(name, os.X_OK)
    return Path(name).read_bytes() if is_plain else None


def _system_paths() -> list[str | Path]:
    paths: list[str | Path] = [*SYSTEM]
    for name in _ETC.split():
        paths += Path("/etc").glob(name) if "*" in name else [f"/etc/{name}"]
    return paths


def _inherited_rule(name: str, rules: dict[str, str]) -> str:
    while name := name.rpartition("/")[0]:
        if name in rules:
            return rules[name]
    return "hide"


def _resolve(paths: Iterable[str | Path], links: dict[str, str]) -> list[str]:
    """The real places of those that exist, noting in `links` each symlink on the way.

    Mounting only real places leaves no second name under which a hidden path could show.
    """
    found = []
    for path in paths:
        if not os.path.exists(path):
            continue
        current, followed = "/", 0
        pending = os.path.abspath(path).split("/")[::-1]
        while pending and followed < _MOST_LINKS:
            step = os.path.normpath(os.path.join(current, pending.pop()))
            if os.path.islink(step):
                links[step] = target = os.readlink(step)
                pending += target.split("/")[::-1]
                current = "/" if target.startswith("/") else current
                followed += 1
            else:
                current = step
        if current != "/":
            found.append(current)
    return found
