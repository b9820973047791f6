"""Codex's command line: adding our hook, and trusting it for one run with no file written."""

import contextlib
import json
import os
import tomllib
from pathlib import Path
from subprocess import PIPE
from typing import Any

from checkpoints.ddl.runs import Launch, merge_settings
from checkpoints.ddl.runtimes import codex, command_line, queries

CONFIG = "-c --config"
PROFILE = "-p --profile"
FEATURES = {"--enable": 1, "--disable": 1}
# Options that a resumed session keeps, along with every `-c` and feature.
REPEATED = {
    **dict.fromkeys(["-m --model", PROFILE, "-s --sandbox", "--local-provider", "-C --cd"], 1),
    **dict.fromkeys(["--oss", "--approve-for-me", "--strict-config"], 0),
    "--dangerously-bypass-approvals-and-sandbox --yolo": 0,
}
ADDING_UP = {CONFIG: 1, "--add-dir": 1, **FEATURES}
INTERACTIVE = {"-a --ask-for-approval": 1, "--search": 0, "--no-alt-screen": 0, "--no-daemon": 0}
HEADLESS = {"--skip-git-repo-check": 0, "--ignore-user-config": 0, "--ignore-rules": 0}
HEADLESS_COMMANDS = (["exec"], ["e"], ["review"])
ELSEWHERE = {"--remote": 1, "--cloud": 0, "--worktree": 0}


def add_hook(launch: Launch) -> str:
    known = REPEATED | ADDING_UP | INTERACTIVE
    launch.repeated = command_line.only(launch.arguments, known)
    if command_line.operands(launch.arguments, known)[:1] in HEADLESS_COMMANDS:
        launch.headless = ["exec", *command_line.only(launch.arguments, HEADLESS)]
    # Codex calls no hook for what it types into a command that is still running.
    launch.hook_sees_all = False

    others, values = command_line.take(launch.arguments, CONFIG)
    overrides, own_hooks = _without_hooks(values)
    command = launch.hook_command("codex")
    hooks = merge_settings(own_hooks, codex.settings(command)["hooks"])
    if elsewhere := command_line.only(others, ELSEWHERE):
        return f"{elsewhere[0]} has Codex work outside this folder"

    flags = [*_profile_flags(others), *command_line.only(others, FEATURES)]
    listed = _list_hooks(launch, [*flags, *_as_flags(overrides, hooks)])
    ours = next((hook for hook in listed if hook.get("command") == command), None)
    if not ours:
        return "Codex's settings or a managed policy switch its hooks off"
    trust = {ours["key"]: {"enabled": True, "trusted_hash": ours["currentHash"]}}
    hooks = merge_settings(hooks, {"state": trust})
    # All of them last: the `-c` options after a subcommand replace those before it.
    words, rest = command_line.split(others)
    launch.arguments = [*words, *_as_flags(overrides, hooks), *rest]
    return launch.outside(command_line.take(others, "-C --cd")[1])


def _without_hooks(values: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Split the user's `-c` values into other settings and hooks, which are merged with ours."""
    others = []
    hooks: dict[str, Any] = {}
    for value in values:
        try:
            hooks = merge_settings(hooks, tomllib.loads(value)["hooks"])
        except (tomllib.TOMLDecodeError, KeyError):
            others.append(value)
    return others, hooks


def _as_flags(overrides: list[str], hooks: dict[str, Any]) -> list[str]:
    return [word for value in [*overrides, f"hooks={_toml(hooks)}"] for word in ("-c", value)]


def _toml(value: object) -> str:
    """A value as TOML on one line, which TOML libraries do not write."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _profile_flags(arguments: list[str]) -> list[str]:
    """The profile's switch for hooks as a `-c` option, since the app server takes no profile."""
    home = os.environ.get("CODEX_HOME") or Path.home() / ".codex"
    for name in command_line.take(arguments, PROFILE)[1]:
        with contextlib.suppress(OSError, ValueError, KeyError):
            profile = tomllib.loads(Path(home, f"{name}.config.toml").read_text())
            return ["-c", f"features.hooks={_toml(profile['features']['hooks'])}"]
    return []


def _list_hooks(launch: Launch, flags: list[str]) -> list[dict[str, Any]]:
    """Ask Codex's app server which hooks Codex would load."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "ddl", "version": ""}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [launch.state.root]}},
    ]
    with queries.started(launch, ["app-server", *flags], stdin=PIPE, stdout=PIPE) as server:
        assert server.stdin and server.stdout
        server.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
        server.stdin.flush()
        for line in server.stdout:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                if (reply := json.loads(line))["id"] == 2:
                    return reply["result"]["data"][0]["hooks"] if "result" in reply else []
        raise EOFError
