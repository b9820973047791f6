"""Reading repos.yaml."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import yaml

from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.refusals import Refusal
from agents.text.cleaning import storable
from agents.text.yaml_files import BrokenFile, line_of, yaml_text
from agents.text.yaml_limits import BoundedLoader

LARGEST_FILE = 500_000
_KEYS = ("name", "url", "default_branch", "description")
_NAME = re.compile(r"\w(?:[\w./ -]{0,98}\w)?")
_PASSWORD = re.compile(r"://[^/\s@]*:[^/\s]*@")
_NOT_IN_A_BRANCH = re.compile(
    r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(?:/|$)|^(?:@|HEAD)$"
)
_NULL = "tag:yaml.org,2002:null"

Location = Remote | Path


@dataclass(frozen=True)
class Listed:
    name: str
    location: Location
    default_branch: str = ""
    description: str = ""


def parse_location(text: str, folder: Path = Path()) -> Location:
    """A repository's URL or, for anything else, its path from `folder`. Raises Refusal."""
    text = text.strip().strip("\"'")
    if len(text) > 1000:
        raise Refusal("The repository is named by over 1000 characters: use its name.")
    if _PASSWORD.search(text):
        raise Refusal(
            "The URL holds a password or token: take it out, and set GITHUB_TOKEN or GITLAB_TOKEN."
        )
    if remote := parse_remote(text):
        return remote
    if local := re.fullmatch(r"file://(?:localhost)?(/.*)", text, re.IGNORECASE):
        text = unquote(local[1])
    elif re.match(r"[^/]*:", text):
        raise Refusal(
            "That is no repository's URL: write it as https://host/owner/name or "
            "git@host:owner/name, or name a folder on the server."
        )
    try:
        return (folder / Path(storable(text)).expanduser()).resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise Refusal("That is not a usable path: name a folder on the server.") from error


def check_branch(name: str) -> None:
    if len(name) > 200 or _NOT_IN_A_BRANCH.search(name):
        raise Refusal(f"{name[:60]!r} cannot be a branch's name: write one such as main.")


def parse_allow_list(data: bytes, folder: Path) -> tuple[Listed, ...]:
    """The entries of repos.yaml, with paths relative to `folder`. Raises BrokenFile.

    The list is empty only for `repos: []`.
    """
    root = _compose(data)
    if not isinstance(root, yaml.MappingNode):
        raise BrokenFile(line_of(root) if root else 1, 'The file must begin with "repos:".')
    repos = _fields(root).get("repos")
    if not isinstance(repos, yaml.SequenceNode):
        # With every entry commented out, nobody means to admit everything.
        raise BrokenFile(
            line_of(repos or root),
            'There is no list under "repos:". Begin each entry with "- name:", '
            'or write "repos: []" to accept any repository.',
        )
    entries = []
    lines: dict[object, int] = {}
    for node in repos.value:
        entry = _entry(node, folder)
        for what, key in (("name", entry.name.casefold()), ("repository", entry.location)):
            if key in lines:
                raise BrokenFile(line_of(node), f"Line {lines[key]} has the same {what}: keep one.")
            lines[key] = line_of(node)
        entries.append(entry)
    return tuple(entries)


def _compose(data: bytes) -> yaml.Node | None:
    """Parse YAML into nodes, which know their lines and keep a branch such as 1.10 as text."""
    if len(data) > LARGEST_FILE:
        raise BrokenFile(1, f"The file is over {LARGEST_FILE:,} bytes: shorten it.")
    with yaml_text(data) as text:
        return yaml.compose(text, BoundedLoader)


def _entry(node: yaml.Node, folder: Path) -> Listed:
    if not isinstance(node, yaml.MappingNode):
        raise BrokenFile(line_of(node), 'An entry needs "name:" and "url:", each on its own line.')
    fields = _fields(node)
    values = dict.fromkeys(_KEYS, "")
    for key, value in fields.items():
        if key in _KEYS:
            if not isinstance(value, yaml.ScalarNode):
                raise BrokenFile(line_of(value), f'"{key}" must be text: put it in quotes.')
            values[key] = "" if value.tag == _NULL else storable(value.value.strip())
        elif meant := "default_branch" * (key == "branch") or _misspelt(key):
            raise BrokenFile(line_of(value), f'"{key}" is not known: write "{meant}".')
    if not values["url"]:
        raise BrokenFile(line_of(node), 'This entry has no "url": add one.')
    try:
        location = parse_location(values["url"], folder)
    except Refusal as refusal:
        raise BrokenFile(line_of(fields["url"]), str(refusal)) from refusal
    try:
        check_branch(values["default_branch"])
    except Refusal as refusal:
        raise BrokenFile(line_of(fields["default_branch"]), str(refusal)) from refusal
    name = values["name"] or location.name.removesuffix(".git")
    if not _NAME.fullmatch(name):
        raise BrokenFile(
            line_of(fields.get("name", node)),
            'Give it a "name" of up to 100 letters, digits, dots and hyphens.',
        )
    return Listed(name, location, values["default_branch"], values["description"])


@lru_cache(maxsize=1000)  # Every entry may merge the same keys in.
def _misspelt(key: str) -> str:
    """The known key that `key` looks like a typo of. Other unknown keys are the team's notes."""
    return "".join(get_close_matches(key[:40], _KEYS, n=1, cutoff=0.75))


def _fields(node: yaml.MappingNode) -> dict[str, yaml.Node]:
    fields: dict[str, yaml.Node] = {}
    shared: list[yaml.Node] = []
    for key, value in node.value:
        name = re.sub("[- ]", "_", key.value.lower()) if isinstance(key, yaml.ScalarNode) else ""
        if name == "<<":
            shared += value.value if isinstance(value, yaml.SequenceNode) else [value]
        elif name in fields:
            raise BrokenFile(line_of(key), f'"{name}" is there twice: is a "-" missing before it?')
        else:
            fields[name] = value
    for other in shared:
        if not isinstance(other, yaml.MappingNode) or any(k.value == "<<" for k, _ in other.value):
            raise BrokenFile(line_of(other), '"<<" takes plain keys and values: write them out.')
        for name, value in _fields(other).items():
            fields.setdefault(name, value)
    return fields
