"""Each private name of a library that the source uses is listed in docs/contributing.md."""

import ast
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PACKAGES = ("agents", "checkpoints", "daedalus_site", "research")
# Django and Python document these, in spite of the underscore.
DOCUMENTED = {
    *("_meta", "_state", "_base_manager", "_default_manager"),
    *("_asdict", "_fields", "_make", "_replace", "_exit"),
}
# Modules that have no underscore, and no place in their library's manual either.
UNDOCUMENTED = re.compile(
    r"(litellm|daphne|channels_redis|detect_secrets|dotenv)\.\w+\.|django_q\.(signing|worker)\."
    r"|django\.db\.(backends\.utils|migrations\.executor)\."
)


def is_private(name):
    return bool(re.fullmatch(r"_[A-Za-z]\w*", name)) and name not in DOCUMENTED


def defined_in(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                yield name


def dotted_names(tree):
    """What a module imports, and the paths into litellm that it spells out."""
    inner = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                yield from (each.name for each in node.names)
            case ast.ImportFrom():
                yield from (f"{node.module}.{each.name}" for each in node.names)
            case ast.Attribute() | ast.Constant() if node not in inner:
                if re.fullmatch(r"litellm[\w.]+", text := ast.unparse(node).strip("'")):
                    yield text


def private_names(tree, inherited=frozenset()):
    """`inherited` are the names that the project's own base classes may have."""
    own = set(defined_in(tree))
    for name in dotted_names(tree):
        parts = name.split(".")
        if parts[0] not in PACKAGES and (UNDOCUMENTED.match(name) or any(map(is_private, parts))):
            yield parts[-1]
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
                is_foreign = True
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                is_foreign = name not in own and name not in inherited
            case ast.Attribute(attr=name):
                is_foreign = name not in own
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=name), *_]):
                is_foreign = True
            case ast.Subscript(slice=ast.Constant(value=str(name))):
                is_foreign = True
            case _:
                continue
        if is_foreign and is_private(name):
            yield name


def listed():
    """Library, files and names, for each row of the table."""
    page = (ROOT / "docs/contributing.md").read_text()
    section = page.partition("## Private names of libraries")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    assert rows[2:]
    return [
        (library, re.findall("`(.+?)`", files), re.findall("`(.+?)`", names))
        for library, files, names, _why in rows[2:]
    ]


def test_every_private_name_in_use_is_listed():
    trees = {
        str(path.relative_to(ROOT)): ast.parse(path.read_text())
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
    }
    inherited = {name for tree in trees.values() for name in defined_in(tree)}
    used = {(file, name) for file, tree in trees.items() for name in private_names(tree, inherited)}
    known = {(file, name) for _, files, names in listed() for file in files for name in names}
    assert sorted(used - known) == []


def test_every_listed_name_is_still_in_use():
    for _, files, names in listed():
        texts = {file: (ROOT / file).read_text() for file in files}
        found = {(f, name) for f in files for name in names if re.search(rf"\b{name}\b", texts[f])}
        assert {name for _, name in found} == set(names)
        assert {file for file, _ in found} == set(files)


def test_every_listed_library_is_held_to_the_minor_version_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ranges = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text()))
    for library in {library for library, _, _ in listed()} - {"Python"}:
        pin = Version(pins[library.lower()])
        assert pin in ranges[library]
        for other in (f"{pin.major}.{pin.minor + 1}", f"{pin}.dev0"):
            assert not ranges[library].contains(other, prereleases=True), library


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("from re import _parser", ["_parser"]),
        ("from litellm.responses.utils import Reader", ["Reader"]),
        ("litellm.llms.http.Handler.create = None", ["create"]),
        ("import_module('litellm.proxy._types')", ["_types"]),
        ("client._sock", ["_sock"]),
        ("getattr(client, '_sock')", ["_sock"]),
        ("request['_skip'] = True", ["_skip"]),
        ("def _close(self): super()._close()", ["_close"]),
        ("self._pubsub.read()", ["_pubsub"]),
        ("self._own = litellm.completion(Task._meta); other._own", []),
    ],
)
def test_the_search_finds_each_kind_of_use(source, names):
    assert list(private_names(ast.parse(source))) == names
