"""The YAML file that says which models and agents work in a run, and what is switched off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from agents.adapters.outside.programs import program_named
from agents.flow.config import CODER_ROLES, MODEL_ROLES, SWITCHES
from agents.flow.table import RouteName
from agents.refusals import Refusal
from agents.text.yaml_files import BrokenFile, line_of, yaml_text
from agents.text.yaml_limits import BoundedLoader

MOST_BYTES = 100_000
MOST_CONFIGURATIONS = 20
LONGEST_NAME = 100
_LONGEST_MODEL = 200
_LONGEST_AGENT = 1000
_MOST_ITERATIONS = 100
_KEYS = ("name", "model", "models", "agent", "agents", "route", *SWITCHES, "max_iterations")
_ROLES = {"coder": CODER_ROLES} | {role: (role,) for role in MODEL_ROLES}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MERGE = "tag:yaml.org,2002:merge"
_MOST_MERGES = 1000


@dataclass(frozen=True)
class Configuration:
    """The models and switches of a run. The installation's settings fill in the rest."""

    name: str = "default"
    models: dict[str, str] = field(default_factory=dict)
    switched_off: frozenset[str] = frozenset()
    max_iterations: int | None = None
    agents: dict[str, str] = field(default_factory=dict)
    route: RouteName = RouteName.FULL


class _Mistake(BrokenFile):
    def __init__(self, node: Node, sentence: str) -> None:
        super().__init__(line_of(node), sentence)


def read_configurations(path: Path) -> list[Configuration]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{path} cannot be read ({error.strerror}): check its name.") from error
    if len(content) > MOST_BYTES:
        raise Refusal(f"{path} is over {MOST_BYTES:,} bytes: is it the configuration file?")
    return parse_configurations(content, str(path), path.stem[:LONGEST_NAME])


def parse_configurations(content: bytes, origin: str, usual_name: str) -> list[Configuration]:
    """The configurations in YAML. An error begins with `origin`."""
    try:
        found = _all_of(_documents(content), usual_name)
    except BrokenFile as broken:
        raise Refusal(f"{origin}, line {broken.line}: {broken}") from None
    if not found:
        raise Refusal(f"{origin} holds no configuration: write at least 'model: NAME'.")
    return found


def _documents(content: bytes) -> list[Node]:
    with yaml_text(content) as text:
        return [each for each in yaml.compose_all(text, BoundedLoader) if not _is_empty(each)]


def _all_of(documents: list[Node], file_name: str) -> list[Configuration]:
    found: dict[str, Configuration] = {}
    for document in documents:
        for node, configuration in _configurations(document, Configuration(file_name)):
            if configuration.name in found:
                raise _Mistake(node, f"{configuration.name!r} is taken: give each its own 'name'.")
            if len(found) == MOST_CONFIGURATIONS:
                raise _Mistake(node, f"keep to {MOST_CONFIGURATIONS} configurations in one file.")
            found[configuration.name] = configuration
    return list(found.values())


def _configurations(document: Node, common: Configuration) -> Iterator[tuple[Node, Configuration]]:
    several: Node | None = document
    if not isinstance(document, SequenceNode):
        settings = _settings(document, (*_KEYS, "configurations"))
        several = settings.pop("configurations", None)
        common = _applied(settings, common)
    if several is None:
        yield document, common
    elif isinstance(several, SequenceNode):
        for node in several.value:
            yield node, _applied(_settings(node, _KEYS), common)
    elif isinstance(several, MappingNode):
        for name, node in several.value:
            named = replace(common, name=_text(name, "name", LONGEST_NAME))
            yield name, _applied(_settings(node, _KEYS), named)
    else:
        raise _Mistake(several, "list the configurations below this, each indented under its name.")


def _applied(settings: dict[str, Node], base: Configuration) -> Configuration:
    models, off = dict(base.models), set(base.switched_off)
    if "model" in settings:
        models = dict.fromkeys(MODEL_ROLES, _text(settings["model"], "model", _LONGEST_MODEL))
    if "models" in settings:
        by_role = _settings(settings["models"], tuple(_ROLES))
        for key in filter(by_role.__contains__, _ROLES):  # One coder's wins over both coders'.
            models |= dict.fromkeys(_ROLES[key], _text(by_role[key], key, _LONGEST_MODEL))
    agents = dict(base.agents)
    if "agent" in settings:
        agents = dict.fromkeys(CODER_ROLES, _agent(settings["agent"]))
    if "agents" in settings:
        agents |= {
            role: _agent(node) for role, node in _settings(settings["agents"], CODER_ROLES).items()
        }
    for switch in filter(settings.__contains__, SWITCHES):
        off = off - {switch} if _truth(settings[switch], switch) else off | {switch}
    name, iterations = settings.get("name"), settings.get("max_iterations")
    return Configuration(
        _text(name, "name", LONGEST_NAME) if name else base.name,
        models,
        frozenset(off),
        _iterations(iterations) if iterations else base.max_iterations,
        agents,
        _route(settings["route"]) if "route" in settings else base.route,
    )


def _settings(node: Node, known: tuple[str, ...]) -> dict[str, Node]:
    """A YAML mapping's settings, with those that `<<` merges in. The nearest one wins."""
    settings: dict[str, Node] = {}
    waiting = [node]
    for _ in range(_MOST_MERGES):
        if not waiting:
            return settings
        own, merged = _own_settings(waiting.pop(0), known)
        settings, waiting = own | settings, merged + waiting
    raise _Mistake(node, "these settings merge in too many others: write them out.")


def _own_settings(node: Node, known: tuple[str, ...]) -> tuple[dict[str, Node], list[Node]]:
    if _is_empty(node):
        return {}, []
    if not isinstance(node, MappingNode):
        raise _Mistake(node, f"write settings here as 'key: value', of {', '.join(known)}.")
    own: dict[str, Node] = {}
    merged: list[Node] = []
    for key_node, value in node.value:
        if key_node.tag == _MERGE:
            merged += value.value if isinstance(value, SequenceNode) else [value]
            continue
        written = _text(key_node, "key", LONGEST_NAME)
        key = re.sub(r"[\s-]+", "_", written.lower())
        if key not in known:
            close = get_close_matches(key, known, n=1, cutoff=0.75)
            fix = f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}."
            raise _Mistake(key_node, f"{written!r} is not known here: {fix}")
        if key in own:
            raise _Mistake(key_node, f"{written!r} is set twice: keep one.")
        own[key] = value
    return own, merged


def _is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag.endswith(":null")


def _text(node: Node, what: str, longest: int) -> str:
    text = node.value.strip() if isinstance(node, ScalarNode) and not _is_empty(node) else ""
    if not 0 < len(text) <= longest or _UNPRINTABLE.search(text):
        raise _Mistake(node, f"write the {what} as one line of 1 to {longest} characters.")
    return text


def _agent(node: Node) -> str:
    name = _text(node, "agent", _LONGEST_AGENT)
    try:
        program_named(name)
    except ValueError as error:
        raise _Mistake(node, str(error)) from None
    return name


def _route(node: Node) -> RouteName:
    try:
        return RouteName(_text(node, "route", LONGEST_NAME).lower())
    except ValueError:
        raise _Mistake(node, "write 'route: full' or 'route: quick'.") from None


def _truth(node: Node, switch: str) -> bool:
    written = node.value.strip().lower() if isinstance(node, ScalarNode) else ""
    if written not in _TRUTHS:
        raise _Mistake(node, f"write '{switch}: true' or '{switch}: false'.")
    return _TRUTHS[written]


def _iterations(node: Node) -> int:
    written = node.value.strip() if isinstance(node, ScalarNode) else ""
    if not (re.fullmatch(r"[0-9]{1,3}", written) and 1 <= int(written) <= _MOST_ITERATIONS):
        raise _Mistake(node, f"give max_iterations a whole number from 1 to {_MOST_ITERATIONS}.")
    return int(written)
