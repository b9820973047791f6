import os
from functools import partial

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.files.operations import Files
from agents.adapters.files.sieve import sieve_for
from agents.adapters.workspace import grep
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.target import Target
from tests.support.repositories import git


@pytest.fixture
def shortlist(tmp_path, root, repository):
    clone = PrivateClone(tmp_path / "store")
    clone.take_head(Target(repository))
    return partial(grep.files_holding, clone, root)


@pytest.fixture
def fast(root, shortlist):
    return Files(root, shortlist)


def test_with_git_a_search_finds_just_what_it_finds_without(files, fast, shortlist, put, root):
    line = "café = Needle(1)\r\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"):
        put(f"{encoding}.txt", line.encode(encoding))
    for path in ("a b/公共\n.py", "-x", "nested/a.py", "out/a", "node_modules/a", "a.egg-info/a"):
        put(path, line)
    git(root / "nested", "init", "--quiet")
    put(".gitignore", "out/\n")
    put(".gitattributes", "* binary\n")
    put("other.py", "hay\n")

    for pattern in (r"café = Needle\(\d\)$", "(?i)NEEDLE", "nothing|Need.e", "Needle(", r"\w{6}"):
        assert fast.search(pattern) == files.search(pattern)
        assert fast.search(pattern).count(":1: café") == 8
    assert "other.py" not in shortlist(sieve_for("Needle"))
    assert fast.search("Needle", "other.py") == "No matches."
    assert "names no file" in fast.search("Needle", "*.rs")


def test_git_reads_neither_through_a_link_nor_the_workspaces_own_git(fast, put, root, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("needle\n")
    (root / "folder").symlink_to(tmp_path / "outside")
    (root / "file").symlink_to(tmp_path / "outside/key")
    os.mkfifo(root / "pipe")
    git(root, "init", "--quiet")
    put(".git/info/exclude", "mine\n")
    put("mine", "needle\n")
    assert fast.search("needle") == "mine:1: needle"


def test_a_search_goes_on_without_git_if_git_gets_stuck(fast, put, root, monkeypatch):
    monkeypatch.setattr(grep, "_TIME_LIMIT_SECONDS", 0.2)
    put("a", "needle\n")
    os.mkfifo(root / ".gitignore")
    assert fast.search("needle") == "a:1: needle"


def test_git_does_not_read_a_huge_file_into_memory(fast, shortlist, put):
    put("a", "needle\n")
    os.truncate(put("huge"), 300_000_000)
    assert shortlist(sieve_for("needle")) is None
    assert fast.search("needle") == "a:1: needle"


PIECES = st.sampled_from(
    [
        *("ab", "ba", "a", "B", "é", ".", r"\w", r"\.", "[ab]", "[[:alpha:]]", "^", "$", r"\b"),
        *("|", "?", "*", "+", "{0,2}", "{2}", "{e<=1}", "(ab|ba)", "(ab|)", "(?i:ab)", "(?!ab)"),
    ]
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(PIECES, min_size=1, max_size=5), st.lists(st.text("abAB.é", max_size=7), min_size=9)
)
def test_no_text_that_matches_is_ruled_out(pieces, texts):
    pattern = "".join(pieces)
    try:
        expression = regex.compile(pattern)
    except regex.error:
        return
    if (sieve := sieve_for(pattern)) and not sieve.is_regex:
        fold = str.lower if sieve.ignore_case else str
        for text in filter(expression.search, texts):
            assert any(fold(each) in fold(text) for each in sieve.any_of)


def test_git_rules_files_out_for_a_pattern_without_plain_text_and_loses_no_hit(
    files, fast, shortlist, put
):
    texts = [
        "AB1",
        "ab1\r\nx\r\n",
        "x\rk\r\ry",
        "é1",
        "a a",
        "\n\n",
        "[-]\t",
        "a\x1cb",
        "x\n1",
        "K",
    ]
    for number, text in enumerate(texts):
        put(f"{number}.txt", text.encode())
    put("wide.txt", "AB1".encode("utf-16"))
    put("binary", b"\0")
    patterns = [
        *(r"[A-Z]{2}\d", r"(?i)[A-Z]{2}\d$", r"^k$", r"^$", r"^\w\d", r"(\w) \1", r"a\sb", r"\Ax"),
        *(r"[][-]{3}\s", r"[^\W\d]\b", r"(?<=\s)1", r"x\n\d", "(?i)\u212a", r"(?i)[^a]\d", r"\d\Z"),
        *(
            r"(?>a|A).\d",
            r"(a|x)++$",
            r"\B-",
            r"(?:^){2}y",
            r"[^x]",
            r"(?!.)",
            r"\d{9}",
            r"(a)?(?(1) |y)",
        ),
    ]
    for pattern in patterns:
        assert fast.search(pattern) == files.search(pattern), pattern
    passed = shortlist(sieve_for(r"[A-Z]{2}\d"))
    assert set(passed) == {"0.txt", "3.txt", "7.txt", "wide.txt", "binary"}


def test_the_longest_pattern_fits_gits_command_line(fast, put):
    put("a", "x" * 2000)
    assert fast.search("." * 2000).startswith("a:1: xxx")
