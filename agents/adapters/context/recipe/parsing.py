"""Reads `.daedalus.yml`. A mistake is a BrokenFile, with its line and its fix."""

import os
import re
from pathlib import Path

import yaml

from agents.adapters.context.recipe.nodes import (
    compose,
    entries_of,
    is_empty,
    mistake,
    suggestion,
    text_of,
)
from agents.adapters.context.recipe.values import COMMANDS, FILE_NAME, McpServer, Recipe
from agents.adapters.context.variables import check_image, variable_problem
from agents.adapters.servers.declared import Service
from agents.adapters.servers.known import KNOWN
from agents.disk import is_file
from agents.faults import Fault
from agents.refusals import Refusal
from agents.text.yaml_files import BrokenFile, yaml_text

LARGEST_BYTES = 64_000
MOST_SERVERS = 10
NO_PLAIN_FILE = f"{FILE_NAME} is a link or a folder: make it a plain file."

_KEYS = (*COMMANDS, "image", "variables", "services", "prepare", "mcp")
_SERVICE_KEYS = ("name", "version", "image", "port", "variables", "run", "ready")
_NAME = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_LONGEST_NAME = 30
VERSION = re.compile(r"\w[\w.-]{0,60}", re.ASCII)


def parse_recipe(data: bytes) -> Recipe:
    if len(data) > LARGEST_BYTES:
        fix = "move long commands into scripts"
        raise BrokenFile(1, f"The file has over {LARGEST_BYTES:,} bytes: {fix}.")
    with yaml_text(data) as text:
        top = compose(text)
    if top is None:
        return Recipe()
    given = {name: value for name, _, value in entries_of(top, "The file", "test: pytest", _KEYS)}
    return Recipe(
        commands={name: _command(given[name], name) for name in COMMANDS if name in given},
        image=_image(given["image"]) if "image" in given else "",
        variables=_variables(given.get("variables")),
        services=_services(given["services"]) if "services" in given else None,
        prepare=_command(given["prepare"], "prepare") if "prepare" in given else None,
        mcp=_mcp_servers(given["mcp"]) if "mcp" in given else {},
    )


def described(broken: BrokenFile) -> str:
    return f"{FILE_NAME}, line {broken.line}: {broken}"


def recipe_at(root: Path) -> Recipe:
    """The file in a folder, or an empty recipe. Raises Fault, which names the mistake."""
    path = root / FILE_NAME
    if not os.path.lexists(path):
        return Recipe()
    if not is_file(path):
        raise Fault(NO_PLAIN_FILE)
    try:
        with path.open("rb") as file:
            return parse_recipe(file.read(LARGEST_BYTES + 1))
    except BrokenFile as broken:
        raise Fault(described(broken)) from broken


def _command(node: yaml.Node, name: str) -> str:
    """A command, or a list of them, which are the lines of one."""
    lines = node.value if isinstance(node, yaml.SequenceNode) else [node]
    command = "\n".join(text_of(line, f"`{name}`").strip() for line in lines).strip()
    if not command:
        raise mistake(node, f"`{name}` is empty: give a command, or `none`, or remove the line.")
    return "" if command.lower() == "none" else command


def _image(node: yaml.Node) -> str:
    name = text_of(node, "`image`")
    try:
        check_image(name)
    except Refusal as refusal:
        raise mistake(node, str(refusal)) from refusal
    return name


def _variables(node: yaml.Node | None) -> dict[str, str]:
    variables = {}
    for name, key, value in entries_of(node, "`variables`", "{NAME: value}") if node else ():
        variables[name] = text_of(value, "A variable")
        if problem := variable_problem(name, variables[name]):
            raise mistake(key, f"This line {problem}")
    return variables


def _services(node: yaml.Node) -> tuple[Service, ...]:
    if is_empty(node):
        return ()
    if not isinstance(node, yaml.SequenceNode):
        raise mistake(node, "`services` must be a list: write it like `[postgres, redis]`.")
    if len(node.value) > MOST_SERVERS:
        raise mistake(node, f"There are over {MOST_SERVERS} services: keep those that tests need.")
    services: list[Service] = []
    for entry in node.value:
        service = _service(entry)
        for other in services:
            if other.name == service.name:
                raise mistake(entry, f"The service {service.name} is listed twice: keep one.")
            if (port := port_of(service)) and port == port_of(other):
                raise mistake(entry, f"{other.name} has port {port} too: give one another `port`.")
        services.append(service)
    return tuple(services)


def port_of(service: Service) -> int:
    return service.port or (0 if service.run else KNOWN[service.name].port)


def _service(node: yaml.Node) -> Service:
    given = {"name": node}
    if not isinstance(node, yaml.ScalarNode):
        entries = entries_of(node, "A service", "{name: postgres, version: 16}", _SERVICE_KEYS)
        given = {name: value for name, _, value in entries}
    if "name" not in given:
        raise mistake(node, "This service has no name: add one, as in `name: postgres`.")
    name, _, version = text_of(given["name"], "A service's name").partition(":")
    _check_name(given["name"], name)
    if "run" in given:
        if stray := next((given[key] for key in ("version", "image") if key in given), None):
            raise mistake(stray, "A service with `run` has no version or image: remove it.")
    elif name not in KNOWN:
        fix = f"{suggestion(name, KNOWN)}, or give its command as `run`"
        raise mistake(given["name"], f"There is no built-in service {name}: {fix}.")
    elif "ready" in given:
        raise mistake(given["ready"], "`ready` belongs with `run`: add that, or remove this.")
    version = text_of(given["version"], "`version`") if "version" in given else version
    if version and not VERSION.fullmatch(version):
        raise mistake(given.get("version", node), "That is no version: write one such as 16.")
    image = _image(given["image"]) if "image" in given else ""
    if image and re.split("[:@]", image)[0] not in KNOWN[name].images:
        fix = f"use a tag of {' or '.join(KNOWN[name].images)}"
        raise mistake(given["image"], f"{name} cannot be run from that image: {fix}.")
    run, ready = (_command(given[key], key) if key in given else "" for key in ("run", "ready"))
    if "run" in given and not run:
        raise mistake(given["run"], "A service needs a command: give one, or remove the service.")
    port = _port(given["port"]) if "port" in given else 0
    return Service(name, version, image, port, _variables(given.get("variables")), run, ready)


def _port(node: yaml.Node) -> int:
    text = text_of(node, "`port`")
    if not (re.fullmatch(r"[0-9]{4,5}", text) and 1024 <= int(text) <= 65535):
        raise mistake(node, "That is no port for a service: write a number from 1024 to 65535.")
    return int(text)


def _mcp_servers(node: yaml.Node) -> dict[str, McpServer]:
    example = '{command: "docs-server --stdio"}'
    servers = {}
    for name, key, value in entries_of(node, "`mcp`", f"docs: {example}"):
        _check_name(key, name)
        entries = entries_of(value, "An MCP server", example, ("command", "variables"))
        given = {field: each for field, _, each in entries}
        if "command" not in given:
            raise mistake(key, f"The MCP server {name} has no command: write it like `{example}`.")
        command = text_of(given["command"], "`command`").strip()
        if not command:
            raise mistake(key, f"The command of {name} is empty: write it like `{example}`.")
        servers[name] = McpServer(command, _variables(given.get("variables")))
        if len(servers) > MOST_SERVERS:
            raise mistake(key, f"There are over {MOST_SERVERS} MCP servers: remove some.")
    return servers


def _check_name(node: yaml.Node, name: str) -> None:
    if why := why_no_server_name(name):
        raise mistake(node, why)


def why_no_server_name(name: str) -> str:
    if len(name) <= _LONGEST_NAME and _NAME.fullmatch(name):
        return ""
    fix = f"use up to {_LONGEST_NAME} letters and digits, with single - or _ between them"
    return f"That is no name for a server: {fix}."
