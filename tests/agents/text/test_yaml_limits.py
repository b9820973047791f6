"""Small files that stand for much work are refused before that work is done."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.files.syntax_errors import new_syntax_error
from agents.features.fabrications import tool_files
from agents.queries.allow_list_file import parse_allow_list
from agents.refusals import Refusal
from agents.text.masking import Secrets
from agents.text.yaml_files import BrokenFile
from agents.text.yaml_limits import BoundedLoader, TextLoader

KEYS = ", ".join(f"k{number}: 1" for number in range(2000))
DOUBLING = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)
TOO_MUCH = {
    "merged": (f"a: &a {{{KEYS}}}\nrepos:\n- url: /x\n  <<: [{'*a, ' * 4500}]", 4, "shorten it"),
    "doubling": (DOUBLING, 15, "shorten it"),
    "long": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]", 2, "shorten it"),
    "endless": ("a: &a\n  b: {<<: *a}", 2, "merge themselves"),
    "deep": (f"a: {'[' * 200}{']' * 200}", 1, "nested too deeply"),
}


@pytest.mark.parametrize(("text", "line", "said"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_what_aliases_or_nesting_multiply_is_refused_with_its_line(text, line, said, tmp_path):
    with pytest.raises(BrokenFile, match=said) as broken:
        parse_allow_list(text.encode(), Path("/"))
    assert broken.value.line == line

    (tmp_path / "a.yaml").write_text(text)
    files = RepositoryFiles(tmp_path)
    assert files.yaml("a.yaml") == {} and "a.yaml was skipped" in files.warnings[0]
    assert new_syntax_error("a.yaml", None, text) == ""


def test_a_control_character_is_found_on_its_line_after_wide_letters():
    with pytest.raises(BrokenFile, match="control character") as broken:
        parse_allow_list("# 上限上限\na: \x01\n\n\n\n\n\n\nb: 1".encode(), Path("/"))
    assert broken.value.line == 2


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.recursive(st.integers() | st.text("ab: \n上"), lambda inner: st.lists(inner, max_size=3)))
def test_within_the_limits_it_reads_what_pyyaml_reads(value):
    text = yaml.safe_dump({"first": value, "again": value})
    assert yaml.load(text, BoundedLoader) == yaml.safe_load(text)
    assert yaml.load(text, TextLoader) == yaml.load(text, yaml.BaseLoader)


def tools(count, code="", **each):
    properties = {f"a{number}": {"type": "string", **each} for number in range(60)}
    tool = {"source": code, "parameters": json.dumps({"properties": properties} if each else {})}
    return json.dumps([tool] * count)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        pytest.param(f"tools: [{'1,' * 990_000}]", "100,000 values", id="values"),
        pytest.param(tools(48, "1;" * 19_000), "800,000 words", id="code"),
        pytest.param(tools(100, title=""), "15,000 values in parameters", id="parameters"),
        pytest.param(tools(4, pattern="(ab){3000}"), "200 patterns", id="patterns"),
    ],
)
def test_an_import_that_would_take_long_is_refused_before_any_tool_is_checked(text, said):
    with pytest.raises(Refusal, match=said):
        tool_files.parse_tools(text.encode(), Secrets(set()))
