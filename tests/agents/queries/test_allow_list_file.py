from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.adapters.workspace.remotes import parse_remote
from agents.queries.allow_list_file import Listed, parse_allow_list
from agents.text.yaml_files import BrokenFile

FOLDER = Path("/nonexistent")
CLEAN = """repos:
  - name: my-api
    url: https://github.com/acme/api
    default_branch: 1.10
    description: Caf\u00e9 orders
  - url: git/tools.git
"""


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", " \t\n\t\n\n").encode(),
        CLEAN.replace("repos", "---\n# Ours\nRepos").replace("url", "URL").encode(),
        CLEAN.replace("default_branch", "team: shop\n    Default-Branch").encode(),
        b"a: &a {default_branch: 1.10}\n"
        + CLEAN.replace("default_branch: 1.10", "<<: *a").encode(),
    ],
)
def test_the_file_reads_the_same_however_it_is_saved(data):
    assert parse_allow_list(data, FOLDER) == (
        Listed("my-api", parse_remote("github.com/acme/api"), "1.10", "Caf\u00e9 orders"),
        Listed("tools", FOLDER / "git/tools.git"),
    )


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, 'begin with "repos:"'),
        ("repos:\n#  - url: a.example/b\n", 1, "no list"),
        ("repos:\n  - name: a\n", 2, 'no "url"'),
        ("repos:\n  - name: a\n\turl: b\n", 3, "not valid YAML"),
        ('repos:\n  - name: "a\n    url: b\n', 2, "not valid YAML"),
        (CLEAN.replace("Caf", "Note: caf"), 5, "not valid YAML"),
        (CLEAN.replace("- url", "  url"), 6, '"url" is there twice'),
        (CLEAN.replace("default_branch", "default_brnach"), 4, 'write "default_branch"'),
        (CLEAN.replace("1.10", "--all"), 4, "cannot be a branch"),
        (CLEAN.replace("https://", "https://me:hidden@"), 3, "password or token"),
        (CLEAN.replace("https://", "ftp://"), 3, "no repository's URL"),
        (CLEAN + "    name: MY-API\n", 6, "Line 2 has the same name"),
        (CLEAN + "  - url: git@github.com:Acme/api.git\n", 7, "Line 2 has the same repository"),
        pytest.param("repos: " + "[" * 1000, 1, "nested too deeply", id="deep"),
        pytest.param("#" * 500_001, 1, "over 500,000 bytes", id="large"),
    ],
)
def test_a_broken_file_gives_line_and_cause(text, line, cause):
    with pytest.raises(BrokenFile, match=cause) as broken:
        parse_allow_list(text.encode(), FOLDER)
    assert broken.value.line == line
    assert "hidden" not in str(broken.value)


@given(st.integers(0, len(CLEAN)), st.integers(0, 20), st.text("\n\0 :-[{&*!<'\"~a", max_size=4))
def test_no_slip_of_the_hand_crashes_the_reader_or_admits_everything(at, removed, typed):
    try:
        entries = parse_allow_list((CLEAN[:at] + typed + CLEAN[at + removed :]).encode(), FOLDER)
    except BrokenFile as broken:
        assert broken.line >= 1
    else:
        assert entries
