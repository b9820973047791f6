import os
import subprocess

import pytest

from agents.adapters.files import patterns
from agents.adapters.files.problem import FileProblem


def test_a_read_is_paged_and_says_how_to_go_on(files, put):
    put("f", "a\r\nb\x0cc\r\nd\r\ne")
    assert files.read("f") == "1\ta\n2\tb\x0cc\n3\td\n4\te"
    assert files.read("f", 3, 1) == "3\td\n[Lines 3-3 of 4. Read on with offset=4.]"
    with pytest.raises(FileProblem, match="has 4 lines"):
        files.read("f", offset=5)


@pytest.mark.parametrize("content", ["line\n" * 50_000, "x" * 10**6], ids=["long", "wide"])
def test_a_read_is_bounded_whatever_the_limit(files, put, content):
    put("f", content)
    shown = files.read("f", limit=10**9)
    assert len(shown) < 45_000 and shown.endswith("]")


def test_empty_binary_and_huge_files_are_described(files, put):
    put("empty")
    put("image", b"\x89PNG\x00\x01")
    os.truncate(put("huge"), 10**10)
    assert files.read("empty") == "empty is empty."
    assert files.read("image") == "image is a binary file of 6 bytes."
    assert "10,000,000,000 bytes" in files.read("huge")


def test_a_misspelt_name_is_answered_with_similar_ones(files, put):
    put("src/calc.py")
    with pytest.raises(FileProblem, match=r"Similar: src/calc\.py"):
        files.read("src/clac.py")


def test_odd_names_and_bytes_give_text_that_can_be_stored(files, put):
    put("caf\udce9\n.txt", "hit\n")
    put("mixed", b"\xc3\xa9 hit \xff\n")
    shown = "\n".join([files.list(), files.search("hit"), files.read("mixed")])
    assert len(shown.encode().splitlines()) == 6


def test_ignore_rules_agree_with_git(files, root, put):
    put(
        ".gitignore",
        "*.log\n!keep.log\n/top\nbuild/\ndocs/**/*.tmp\nonly/*\n!only/this\n[z-a]\nbad\\\n!lib\n",
    )
    put("lib/.gitignore", "!again.log\n/local\r\ndeep/**\n")
    names = (
        "a.log keep.log top lib/top build/x lib/build/keep.log src/build docs/a/b.tmp docs/c.md "
        "only/that only/this/x only/this/y.log lib/again.log lib/other.log lib/local lib/x/local "
        "lib/deep/x again.log"
    )
    for name in names.split():
        put(name)
    quiet = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], cwd=root, env=quiet, check=True)
    listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    expected = subprocess.check_output(listing, cwd=root, env=quiet, text=True).split()
    assert files.list().split() == sorted(expected)
    assert files.list("lib").split() == sorted(p for p in expected if p.startswith("lib/"))


def test_an_ignored_folder_is_listed_when_asked_for(files, put):
    put(".gitignore", "build/\n")
    put("build/out.txt")
    assert files.list("build") == "build/out.txt"


def test_a_large_tree_is_listed_as_deeply_as_fits(files, put):
    put("README.md")
    for number in range(400):
        put(f"src/many/{number}.py")
    assert files.list().splitlines()[:2] == ["README.md", "src/many/ (400 files)"]
    assert "100 more entries are not shown" in files.list("src/many")


def test_hits_are_path_line_and_text_outside_ignored_and_binary_files(files, put):
    put(".gitignore", "out/\n")
    for path in ("out/a.py", "node_modules/a.js", ".git/a", "a.min.js"):
        put(path, "def f():\n")
    put("a.bin", b"def f():\x00")
    put("src/a.py", "x\r\n\r\ndef f():\r\n    def g():\r\n")
    assert files.search(r"^\s*def \w\(\):$") == "src/a.py:3: def f():\nsrc/a.py:4:     def g():"
    assert files.search("def", "*.min.js") == "a.min.js:1: def f():"


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.py", "a.py src/b.py"),
        ("**/*.py", "a.py src/b.py"),
        ("src", "src/b.py src/c.ts"),
        ("./src/*.ts", "src/c.ts"),
        ("/sandbox/workspace/src/", "src/b.py src/c.ts"),
        ("src/*.{py,ts}", "src/b.py src/c.ts"),
        ("!src", "a.py"),
        (".", "a.py src/b.py src/c.ts"),
    ],
)
def test_a_glob_narrows_the_search(files, put, glob, expected):
    for path in ("a.py", "src/b.py", "src/c.ts"):
        put(path, "hit\n")
    assert files.search("hit", glob).splitlines() == [f"{p}:1: hit" for p in expected.split()]


def test_a_search_says_when_it_stopped_early_or_had_nothing_to_search(files, put):
    put("f", "x\n" * 3)
    assert "Stopped after 2 hits" in files.search("x", max_hits=2)
    assert "Stopped" not in files.search("x", max_hits=3)
    assert "names no file" in files.search("x", "*.rs")


def test_a_hit_in_a_huge_line_is_a_short_marked_excerpt(files, put):
    put("f", "a" * 500_000 + "needle" + "b" * 500_000)
    hit = files.search("needle")
    assert len(hit) < 400 and "aneedleb" in hit and "cut from a line of 1,000,006" in hit


def test_an_invalid_expression_is_searched_literally(files, put):
    put("f", "call(x\n")
    hit, note = files.search("call(").splitlines()
    assert hit == "f:1: call(x" and "searched literally" in note


@pytest.mark.parametrize("pattern", [r"(a|aa)+$", r"(?R)"])
def test_no_pattern_can_hang_a_search(files, put, monkeypatch, pattern):
    monkeypatch.setattr(patterns, "TIME_LIMIT_SECONDS", 0.2)
    put("f", "a" * 200 + "!\n")
    assert "took too long" in files.search(pattern)


def test_no_ignore_rule_can_hang_a_listing(files, put, monkeypatch):
    monkeypatch.setattr(patterns, "TIME_LIMIT_SECONDS", 0.2)
    put(".gitignore", "*a" * 30 + "[bc]\n")
    put("a" * 200)
    assert files.list().startswith(".gitignore\n")


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "a{999999999}"])
def test_a_pattern_that_would_take_for_ever_to_compile_is_refused(files, pattern):
    with pytest.raises(FileProblem, match="repeat counts"):
        files.search(pattern)
