"""Fabrications as YAML, to take from one installation or repository to another."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from difflib import get_close_matches
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from agents.features.fabrications.definitions import FIELDS, Definition, checked_definition
from agents.features.fabrications.schemas import schema_data
from agents.refusals import Refusal
from agents.text.masking import Secrets
from agents.text.yaml_files import BrokenFile, line_of, yaml_text
from agents.text.yaml_limits import BoundedLoader

LARGEST_FILE = 2_000_000
MOST_TOOLS = 500
# What takes long to check, with the most of it that one file may hold.
_LIMITS = {"words and signs of code": 800_000, "values in parameters": 15_000, "patterns": 200}
_TOKEN = re.compile(r"\w+|\S")
_SHAPE = f'Write "tools:", and under it a list with {", ".join(FIELDS)} for each tool.'

T = TypeVar("T")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # In a block, YAML would read these as line breaks.
        style = '"' if set(text) & set("\x85\u2028\u2029") else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


class _Loader(BoundedLoader):
    """Loads only JSON's types, so that a date stays text and a small file stays small."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if isinstance(event := self.peek_event(), yaml.AliasEvent):
            raise Refusal(f"Line {line_of(event)} refers to an anchor: write the value out.")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key, value in node.value:
            line = line_of(key)
            if not isinstance(key, yaml.ScalarNode):
                raise Refusal(f"Line {line} has a key that is no plain word: put it in quotes.")
            if key.value in mapping:
                raise Refusal(f'Line {line} repeats "{key.value[:80]}": is a "-" missing above it?')
            mapping[key.value] = self.construct_object(value, deep=True)  # `on:` is no boolean.
        return mapping


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def dump_tools(definitions: Iterable[Definition]) -> str:
    tools = {"tools": [asdict(each) for each in definitions]}
    return yaml.dump(tools, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def exported(definitions: Sequence[Definition]) -> tuple[str, bytes]:
    """A file's name and content. What is too much for one import is a zip of several files."""
    parts = _importable_parts(definitions)
    if len(parts) == 1:
        return f"{definitions[0].name if len(definitions) == 1 else 'tools'}.yaml", parts[0]
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for number, part in enumerate(parts, 1):
            archive.writestr(f"tools-{number}.yaml", part)
    return "tools.zip", content.getvalue()


def _importable_parts(definitions: Sequence[Definition]) -> list[bytes]:
    if len(definitions) <= MOST_TOOLS and not _excess(list(map(vars, definitions))):
        data = dump_tools(definitions).encode()
        if len(data) <= LARGEST_FILE:
            return [data]
    half = len(definitions) // 2
    return _importable_parts(definitions[:half]) + _importable_parts(definitions[half:])


def parse_tools(data: bytes, secrets: Secrets) -> list[Definition]:
    """All the tools of an export, or a Refusal. A bare list, or a single tool, will do too.

    A name may come twice, as in an export of several repositories.
    """
    entries = [entry for document in _documents(data) for entry in _entries(document)]
    if not entries:
        raise Refusal(f"The file holds no tool. {_SHAPE}")
    if len(entries) > MOST_TOOLS:
        raise Refusal(f"The file holds over {MOST_TOOLS} tools: split it.")
    tools = _each(_fields, entries)
    if excess := _excess(tools):
        raise Refusal(f"The file holds over {excess}: split it.")
    definitions = _each(lambda fields: checked_definition(fields, secrets), tools)
    return list({each.digest: each for each in definitions}.values())


def _each(check: Callable[[Any], T], entries: list[Any]) -> list[T]:
    checked = []
    for number, entry in enumerate(entries, 1):
        try:
            checked.append(check(entry))
        except Refusal as refusal:
            raise Refusal(f"Tool {number} of the file: {refusal}") from None
    return checked


def _excess(tools: Sequence[Mapping[str, Any]]) -> str:
    """The limit that the tools pass together, if any. Counting is far quicker than checking."""
    code = "\n".join(str(tool.get(part)) for tool in tools for part in ("source", "tests"))
    names = [name for tool in tools for name in _value_names(tool["parameters"])]
    counts = (_TOKEN.subn("", code)[1], len(names), names.count("pattern"))
    for (what, most), count in zip(_LIMITS.items(), counts, strict=True):
        if count > most:
            return f"{most:,} {what}"
    return ""


def _value_names(schema: Any) -> Iterator[str | int]:
    """The key or the index of every value in a schema."""
    waiting = [schema]
    while waiting:
        value = waiting.pop()
        inner = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(inner, dict):
            yield from inner
            waiting += inner.values()


def _documents(data: bytes) -> list[Any]:
    if len(data) > LARGEST_FILE:
        raise Refusal(f"The file is over {LARGEST_FILE:,} bytes: split it.")
    if data.startswith(b"PK\x03\x04"):
        raise Refusal("The file is a zip archive: unpack it, and import each YAML file in it.")
    try:
        with yaml_text(data, to_the_letter=True) as text:
            return [each for each in yaml.load_all(text, _Loader) if each is not None]
    except BrokenFile as broken:
        raise Refusal(f"Line {broken.line}: {broken}") from None
    except (ValueError, LookupError, TypeError):  # PyYAML's, for such as `!!int x`.
        raise Refusal("A value in the file is not of the type that it claims: quote it.") from None


def _entries(document: Any) -> list[Any]:
    if isinstance(document, dict):
        document = {key.lower(): value for key, value in document.items()}.get("tools", [document])
    if not isinstance(document, list | None):
        raise Refusal(f"The file is no list of tools. {_SHAPE}")
    return document or []


def _fields(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise Refusal(_SHAPE)
    fields = {key.lower(): value for key, value in entry.items()}
    # Other keys are notes, but a mistyped `parameters` would be lost in silence.
    for key in sorted(fields.keys() - set(FIELDS)):
        if meant := get_close_matches(key[:40], [*{*FIELDS} - fields.keys()], n=1, cutoff=0.7):
            raise Refusal(f'"{key[:40]}" is not known: write "{meant[0]}".')
    return fields | {"parameters": schema_data(fields.get("parameters"))}
