import codecs
import io
import json
from dataclasses import replace
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.chat.tool_arguments import problem_with_arguments
from agents.adapters.workspace.patches import parse_patch
from agents.features.fabrications import tool_files
from agents.features.fabrications.definitions import BUILT_IN, patch_between
from agents.features.fabrications.schemas import checked_schema
from agents.features.fabrications.tool_files import dump_tools, exported, parse_tools
from agents.features.fabrications.tools import FABRICATE_TOOL, FIND_TOOLS, Fabricated
from agents.harness.roles import PLANNER, ROUTER, TESTER, coder
from agents.refusals import Refusal
from agents.text.masking import Secrets
from tests.support.fabrications import COUNT_LINES, definition

EXPORT = dump_tools([definition()])


def taking(part):
    return {"type": "object", "properties": {"path": part}, "required": ["path"]}


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {"type": "string"}


def parsed(text):
    return parse_tools(text if isinstance(text, bytes) else text.encode(), Secrets(set()))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"name": "Read-File"}, "built-in"),
        ({"name": "git_blame"}, "built-in"),
        ({"name": "list routes"}, "cannot be a tool's name"),
        ({"name": "r\u0435ad_file"}, "cannot be a tool's name"),
        ({"name": "a" * 65}, "up to 64"),
        ({"description": " "}, "no description"),
        ({"parameters": {"type": "array"}}, "Schema of an object"),
        ({"parameters": "{path}"}, "not JSON"),
        ({"parameters": taking({"type": "text"})}, "properties.path.type is not valid"),
        ({"parameters": taking({"type": "string", "$ref": "#"})}, r"may not use '\$ref'"),
        ({"parameters": taking({"type": "array"})}, 'needs "items"'),
        ({"parameters": taking({"type": "number", "minimum": float("nan")})}, "not JSON"),
        ({"parameters": taking({"type": "string", "pattern": "("})}, "no regular expression"),
        ({"parameters": taking({"type": "string", "pattern": "(a{999}){999}"})}, "intricate"),
        ({"parameters": taking({"type": "string", "pattern": "(" * 15 + "a)+" * 15})}, "intricate"),
        ({"parameters": taking({"type": "string", "pattern": "(?ix)a{9 99}"})}, "intricate"),
        ({"parameters": taking({"const": json.loads("[" * 30 + "]" * 30)})}, "nested too deeply"),
        ({"parameters": taking(nested(6))}, "nested over 5"),
        ({"parameters": taking({"enum": list(range(2000))})}, "over 4,000"),
        ({"parameters": {"anyOf": [{"type": "object"}]}}, "may not use 'anyOf'"),
        ({"parameters": {"properties": {"a b": {"type": "string"}}}}, "property 'a b'"),
        ({"parameters": {"required": ["path"]}}, "add it to the properties"),
        ({"source": "x = 1\ndef run(path:\n"}, "Line 2 of the source does not compile"),
        ({"source": "def go(path): pass"}, "def run"),
        ({"source": "async def run(path): pass"}, "def run"),
        ({"source": "def run(): pass"}, "run does not take"),
        ({"source": "def run(path, depth): pass"}, "run needs 'depth'"),
        ({"source": "def run(path):\n  subprocess.run(['sudo', path])"}, "Line 2.*sudo is not"),
        ({"source": "def run(path): return 'the-key-of-this-server'"}, "tool.py holds a secret"),
        ({"source": "#" * 40_001}, "over 40,000"),
        ({"tests": "assert"}, "Line 1 of the tests"),
    ],
)
def test_a_bad_tool_is_refused_with_its_cause(changes, said):
    with pytest.raises(Refusal, match=said):
        definition(**changes)


@pytest.mark.parametrize(
    "parameters",
    [json.dumps(COUNT_LINES["parameters"]), {"properties": {"path": {"type": "string"}}}],
)
def test_a_schema_may_come_as_text_or_leave_out_what_run_requires(parameters):
    assert FABRICATE_TOOL.problem_with(COUNT_LINES | {"parameters": parameters}) is None
    assert definition(parameters=parameters) == definition()


def test_checking_a_tool_compiles_none_of_it():
    """Compiled, each `finally` would double the code. It would fail here, as too deep."""
    blocks = "".join(f"{' ' * depth}try: pass\n{' ' * depth}finally:\n" for depth in range(30))
    assert definition(tests=f"{blocks}{' ' * 30}pass")


def test_checking_a_tool_runs_none_of_it(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef run(path): pass"
    definition(source=code, tests=code)
    assert list(tmp_path.iterdir()) == []


def test_every_built_in_name_is_reserved():
    names = {name for agent in (ROUTER, PLANNER, TESTER, coder(0)) for name in agent.tools}
    assert names | {FABRICATE_TOOL.name, FIND_TOOLS.name} <= set(BUILT_IN)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "'path' is a required property"),
        ({"path": 3}, "Bad path"),
        ({"path": "a", "pth": 1}, "no argument 'pth'"),
        ({"path": "b"}, "does not match"),
        ({"path": "a" * 100 + "b"}, "takes too long"),
        ({"path": "a" * 100_000}, "over 100,000 bytes"),
        (["a"], "not of type 'object'"),
    ],
)
def test_wrong_arguments_are_named(arguments, said):
    schema = checked_schema(taking({"type": "string", "pattern": "^(a|aa)+$"}))
    assert problem_with_arguments("t", schema, {"path": "aaa"}) is None
    assert said in problem_with_arguments("t", schema, arguments)


def test_arguments_that_many_choices_make_slow_are_refused():
    choices = {"anyOf": [{"const": number} for number in range(240)]}
    schema = checked_schema(taking({"type": "array", "items": choices}))
    assert "takes too long" in problem_with_arguments("t", schema, {"path": [239] * 19_000})


def test_null_leaves_out_an_option_and_is_data_elsewhere():
    tool = Fabricated("t", "", {}, schema_given={"required": ["path"]})
    given = {"path": None, "data": {"key": None}}
    call = {"function": {"arguments": json.dumps(given | {"option": None})}}
    assert tool.arguments_in(call) == given


def test_a_source_too_long_to_compare_is_shown_whole():
    old, new = (replace(definition(), source=f"{first}\n" + "pass\n" * 1000) for first in "ab")
    [file] = parse_patch(patch_between(old, new))
    assert (file.path, file.count("-"), file.count("+")) == ("tool.py", 1001, 1001)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("MOST_TOOLS", 2),
        ("LARGEST_FILE", 1000),
        ("_LIMITS", dict.fromkeys(tool_files._LIMITS, 100)),
    ],
)
def test_an_export_too_large_to_import_comes_in_parts(monkeypatch, limit, value):
    monkeypatch.setattr(tool_files, limit, value)
    namesakes = [definition(description=f"Of repository {number}.") for number in range(5)]
    name, content = exported(namesakes)
    with ZipFile(io.BytesIO(content)) as archive:
        parts = [parsed(archive.read(part)) for part in archive.namelist()]
    assert (name, [tool for part in parts for tool in part]) == ("tools.zip", namesakes)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), max_size=30))
def test_an_export_reads_back_with_the_same_digest(text):
    comments = "".join(f"#{line}\n" for line in text.split("\n"))
    tool = definition(description=f"a{text}", tests=f"{comments}pass")
    assert [each.digest for each in parsed(dump_tools([tool]))] == [tool.digest]


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + EXPORT.replace("\n", "\r\n").encode(),
        EXPORT.encode("utf-16"),
        EXPORT.replace("tools:", "# Ours\n\nTools:").replace("name:", "Name:"),
        EXPORT.replace("tools:\n", "").replace("  source", "  status: approved\n  source"),
        f"---\n{EXPORT}---\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert parsed(saved) == [definition()]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "holds no tool"),
        ("just words", "no list of tools"),
        ("tools:\n- name: [a\n", "Line 2: This is not valid YAML"),
        ("a: &a [1]\nb: *a", "Line 2 refers to an anchor"),
        ("[" * 500, "nested too deeply"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: !!map x", "quote it"),
        (EXPORT + "  name: other\n", 'repeats "name"'),
        (EXPORT.replace("parameters", "paramters"), 'Tool 1.*write "parameters"'),
        (b"PK\x03\x04", "unpack it"),
        (b"name: \xe9", "UTF-8"),
        pytest.param(b"#" * 2_000_001, "over 2,000,000", id="huge"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(text, said):
    with pytest.raises(Refusal, match=said):
        parsed(text)
