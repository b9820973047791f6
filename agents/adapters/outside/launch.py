"""How each program is started: pointed at the gateway, and asking nobody for permission."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agents.adapters.outside.programs import Program
from agents.adapters.providers.protocols import Protocol
from agents.adapters.sandbox import Sandbox

NOT_FOUND, OLD_NODE = 127, 78
# The repository's own programs come first on a command's PATH, and its Node.js may be too old.
_START = f"""
    oldest=$1 program=$(PATH=$0; command -v "$2") && [ -f "$program" ] || exit {NOT_FOUND}
    shift 2
    read -r line <"$program"
    case $line in
        '#!'*env*node*) node=$(PATH=$0; command -v node) && {{
            version=$("$node" --version </dev/null) && version=${{version#v}}
            [ "${{version%%.*}}" -lt "$oldest" ] 2>/dev/null && exit {OLD_NODE}
            exec "$node" "$program" "$@"
        }}
    esac
    exec "$program" "$@"
"""
_OPENCODE_PROVIDERS = {
    Protocol.MESSAGES: ("@ai-sdk/anthropic", "/v1"),
    Protocol.RESPONSES: ("@ai-sdk/openai", "/v1"),
    Protocol.GEMINI: ("@ai-sdk/google", "/v1beta"),
    Protocol.CHAT: ("@ai-sdk/openai-compatible", "/v1"),
}
_CLAUDE_SIZES = ("HAIKU", "SONNET", "OPUS")
_BINS = ("bin", ".bin")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".sh")
_LONGEST_REPLY = 32_000  # Tokens. opencode wants this beside a window, and asks for no more.


@dataclass(frozen=True)
class Endpoint:
    """The gateway, as the program sees it."""

    url: str
    key: str  # Made up, and good for this gateway alone.
    model: str
    protocol: Protocol
    window: int | None = None
    effort: str | None = None


@dataclass(frozen=True)
class Launch:
    variables: Mapping[str, str]
    home: Mapping[str, str] = field(default_factory=dict)  # The texts of its settings, by path.
    meta: dict[str, Any] | None = None  # For the request that opens its session.
    mode: str = ""  # The session mode in which it asks for no permission.
    workspace: str = ""  # As the program sees it.


def command_line(program: Program, search_path: Sequence[str]) -> list[str]:
    """Starts the copy on `search_path`, or exits with NOT_FOUND or OLD_NODE."""
    return ["/bin/sh", "-c", _START, ":".join(search_path), str(program.node), *program.command]


def showing(program: Program, sandbox: Sandbox) -> Sandbox:
    """The sandbox with a program, or its script, that an admin has named by its path.

    All that is on the server's PATH is there already. Outside a folder of programs the file is
    shown alone, since keys may lie beside it.
    """
    if not sandbox.toolchain.on_host:
        return sandbox
    first, *arguments = map(Path, program.command)
    files = [path for path in arguments if path.suffix in _SCRIPTS]
    named = {}
    if first.parent.name not in _BINS and str(first.parent) not in sandbox.toolchain.search_path:
        files.append(first)
    elif first.is_absolute():
        named[first.name] = str(first)
    shown = [
        path
        for path in files
        if path.is_absolute()
        and os.path.isfile(path)
        and not any(path.resolve().is_relative_to(each.resolve()) for each in sandbox.hidden)
    ]
    profile = replace(sandbox.profile, programs=named | dict(sandbox.profile.programs))
    return replace(sandbox, profile=profile, read_only=(*sandbox.read_only, *shown))


def launch_of(program: Program, endpoint: Endpoint, workspace: str) -> Launch:
    launch = _LAUNCHES.get(program.name, _any_program)(endpoint, workspace)
    return replace(launch, workspace=workspace)


def _claude(endpoint: Endpoint, workspace: str) -> Launch:
    variables = {
        "ANTHROPIC_BASE_URL": endpoint.url,
        "ANTHROPIC_API_KEY": endpoint.key,
        "ANTHROPIC_MODEL": endpoint.model,
        **{f"ANTHROPIC_DEFAULT_{size}_MODEL": endpoint.model for size in _CLAUDE_SIZES},
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # Its home does not outlast the turn.
        "CLAUDE_CODE_EAGER_FLUSH": "1",
        "IS_SANDBOX": "1",
    }
    if endpoint.protocol != Protocol.MESSAGES:  # No other API can add a tool that it finds.
        variables["ENABLE_TOOL_SEARCH"] = "false"
    if endpoint.effort:
        variables["CLAUDE_CODE_EFFORT_LEVEL"] = endpoint.effort
    options = {
        "settingSources": [],
        "strictMcpConfig": True,
        "disallowedTools": ["WebFetch", "WebSearch", "EnterPlanMode", "EnterWorktree"],
    }
    return Launch(variables, meta={"claudeCode": {"options": options}}, mode="bypassPermissions")


def _codex(endpoint: Endpoint, workspace: str) -> Launch:
    settings = {
        "model": endpoint.model,
        "model_context_window": endpoint.window,
        "model_reasoning_effort": endpoint.effort,
        "model_provider": "gateway",
        "model_providers.gateway.name": "gateway",
        "model_providers.gateway.base_url": f"{endpoint.url}/v1",
        "model_providers.gateway.env_key": "GATEWAY_KEY",
        "model_providers.gateway.wire_api": "responses",
        "web_search": "disabled",
        "features.plugins": False,
        f"projects.{json.dumps(workspace)}.trust_level": "untrusted",
    }
    lines = (f"{name} = {json.dumps(to)}\n" for name, to in settings.items() if to is not None)
    variables = {"GATEWAY_KEY": endpoint.key, "INITIAL_AGENT_MODE": "agent-full-access"}
    return Launch(variables, {".codex/config.toml": "".join(lines)})


def _gemini(endpoint: Endpoint, workspace: str) -> Launch:
    variables = {
        "GOOGLE_GEMINI_BASE_URL": endpoint.url,
        "GEMINI_API_KEY": endpoint.key,
        "GEMINI_MODEL": endpoint.model,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",  # Or it would use no MCP server.
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "sessionRetention": {"enabled": False}},
        "tools": {"exclude": ["google_web_search", "web_fetch", "enter_plan_mode"]},
    }
    return Launch(variables, {".gemini/settings.json": json.dumps(settings)}, mode="yolo")


def _opencode(endpoint: Endpoint, workspace: str) -> Launch:
    package, path = _OPENCODE_PROVIDERS[endpoint.protocol]
    model: dict[str, Any] = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
    if endpoint.window:
        model["limit"] = {
            "context": endpoint.window,
            "output": min(_LONGEST_REPLY, endpoint.window // 4),
        }
    provider = {
        "npm": package,
        "options": {"baseURL": endpoint.url + path, "apiKey": endpoint.key},
        "models": {endpoint.model: model},
    }
    settings = {
        "model": f"gateway/{endpoint.model}",
        "provider": {"gateway": provider},
        "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
        "agent": {"title": {"disable": True}},
        "snapshot": False,
    }
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "PROJECT_CONFIG", "DEFAULT_PLUGINS")
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}
    variables |= {"OPENCODE_PURE": "1", "OPENCODE_CONFIG_CONTENT": json.dumps(settings)}
    # As after a first start online. Without these, it waits for the npm registry.
    packages = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    home = {
        ".config/opencode/node_modules/.keep": "",
        ".config/opencode/package-lock.json": json.dumps(packages),
    }
    return Launch(variables, home)


def _any_program(endpoint: Endpoint, workspace: str) -> Launch:
    """The variables that the providers' own libraries read."""
    return Launch(
        {
            "DAEDALUS_AGENT_MODEL": endpoint.model,
            "OPENAI_BASE_URL": f"{endpoint.url}/v1",
            "ANTHROPIC_BASE_URL": endpoint.url,
            "GOOGLE_GEMINI_BASE_URL": endpoint.url,
            **dict.fromkeys(
                ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), endpoint.key
            ),
        }
    )


_LAUNCHES: dict[str, Callable[[Endpoint, str], Launch]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
