"""Reads the YAML nodes of `.daedalus.yml`, which know their lines, as tables and text."""

import difflib
from collections.abc import Collection

import yaml

from agents.text.cleaning import UNSEEN, code_point
from agents.text.yaml_files import BrokenFile, line_of
from agents.text.yaml_limits import BoundedLoader

_NULL = "tag:yaml.org,2002:null"
_CURLY_QUOTES = ("\u201c", "\u201d", "\u2018", "\u2019")


def compose(text: str) -> yaml.Node | None:
    """YAML would silently drop the `!` of `! grep x`, and so turn the command's meaning round."""
    for event in yaml.parse(text, BoundedLoader):
        if (getattr(event, "tag", None) or "").startswith("!"):
            cause = "This value begins with !, which YAML takes for a tag: put it in quotes."
            raise BrokenFile(line_of(event), cause)
    top: yaml.Node | None = yaml.compose(text, BoundedLoader)
    return top


def mistake(node: yaml.Node, cause: str) -> BrokenFile:
    return BrokenFile(line_of(node), cause)


def is_empty(node: yaml.Node) -> bool:
    return node.tag == _NULL


def text_of(node: yaml.Node, what: str) -> str:
    """A value as it was typed, so that 3.10 stays 3.10 and `no` stays no."""
    if not isinstance(node, yaml.ScalarNode):
        raise mistake(node, f"{what} must be one piece of text: put it in quotes.")
    text = "" if is_empty(node) else str(node.value)
    if not node.style and text.startswith(_CURLY_QUOTES):
        raise mistake(node, f'{what} is in curly quotes: use straight ones, as in "text".')
    if unseen := UNSEEN.search(text.replace("\n", "").replace("\t", "")):
        raise mistake(node, f"{what} holds the invisible {code_point(unseen[0])}: remove it.")
    return text


def entries_of(
    node: yaml.Node, what: str, example: str, known: Collection[str] = ()
) -> list[tuple[str, yaml.Node, yaml.Node]]:
    """Each name of a table, its node and its value's. With `known`, no other name may occur."""
    if is_empty(node):
        return []
    if not isinstance(node, yaml.MappingNode):
        raise mistake(node, f"{what} must hold names and values: write it like `{example}`.")
    found: dict[str, tuple[str, yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        name = text_of(key, "A name")
        if known and name not in known:
            raise mistake(key, f"{what} has no key `{name[:60]}`: {suggestion(name, known)}.")
        if name in found:
            first = line_of(found[name][1])
            raise mistake(key, f"`{name[:60]}` is on line {first} too: keep one of them.")
        found[name] = (name, key, value)
    return list(found.values())


def suggestion(name: str, known: Collection[str]) -> str:
    meant = "variables" if name in ("env", "environment") else name[:60].lower()
    close = difflib.get_close_matches(meant, known, n=1)
    return f"write `{close[0]}`" if close else f"use one of {', '.join(known)}"
