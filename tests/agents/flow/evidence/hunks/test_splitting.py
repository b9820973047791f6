"""How a changed file is cut into hunks, and how each is taken away."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.syntax.outline import Outline
from agents.flow.evidence.hunks.mutants import Mutants
from agents.flow.evidence.hunks.splitting import ChangedFile, hunks_of

ADD = "def add(a, b):\n    return a + b\n"


def split(old, new, path="a.py"):
    sides = (
        Outline(path, each if isinstance(each, bytes) else each.encode()) for each in (old, new)
    )
    return hunks_of(ChangedFile(path, "100644", *sides, is_deleted=not new))


def lines(hunks):
    return [(hunk.place()["start"], hunk.place()["end"]) for hunk in hunks]


def first_mutant(hunks, index=0):
    [source] = next(Mutants(hunks).of(hunks[index])).files.values()
    return source.decode()


def test_each_function_of_a_new_file_is_a_hunk_and_imports_and_headings_are_none():
    new = (
        '"""Doc."""\nimport os\n\nRATE = 2\n\n\nclass Cart:\n    """Doc."""\n\n    @property\n'
        "    def total(self):\n        return RATE\n\n    def later(self):\n        pass\n\n\n"
        + ADD
    )
    assert lines(split("", new)) == [(4, 4), (10, 12), (18, 19)]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", ADD, f"# Sums.\n\n\n{ADD}"),
        ("a.py", ADD, 'def add(a, b):\n    """Sum."""\n\n    return a + b  # Plainly.\n'),
        ("a.py", ADD, "import os\n__all__ = ['add']\n" + ADD.replace("a + b", "a+b")),
        ("a.py", f"{ADD}def f():\n    g()\n", f"def f():\n    g()\n{ADD}"),
        ("a.js", "module.exports = { a };\n", "/*\n * A.\n */\nmodule.exports = { a, b };\n"),
        ("a.rs", "fn f() { g() }\n", "fn f() { g() }\n#[cfg(test)]\nmod t {\n fn u() { f() }\n}\n"),
        ("a.py", ADD, f"{ADD}def nothing(_):\n    return None\n"),
        ("a.sh", "echo 1\n", "#!/bin/sh\n# Says one.\n\necho 1\n"),
    ],
)
def test_what_is_no_behaviour_of_non_test_code_is_passed_over(path, old, new):
    assert split(old, new, path) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("x = 'a b'\n", "x = 'ab'\n"), ("if a:\n    f()\n    g()\n", "if a:\n    f()\ng()\n")],
)
def test_space_that_has_a_meaning_is_a_hunk(old, new):
    assert first_mutant(split(old, new)) == old


def test_one_run_of_changed_lines_is_cut_where_a_function_ends():
    new = "def add(a, b):\n    return b + a\ndef neg(a):\n    return -a\n"
    hunks = split(ADD, new)
    assert lines(hunks) == [(2, 2), (3, 4)]
    assert first_mutant(hunks) == new.replace("b + a", "a + b")


def test_functions_inside_a_module_s_closure_are_hunks_of_their_own():
    new = "(function () {\n  function a() {\n    x()\n  }\n  function b() { y() }\n})();\n"
    assert [hunk.function.name for hunk in split("", new, "a.js") if hunk.function] == ["a", "b"]


def test_a_new_variable_is_undone_together_with_its_use_but_not_with_a_stranger():
    old = "def f(a):\n    one()\n    two(a)\n    three()\n    four(a)\n"
    new = "def f(a):\n    b = a + 1\n    one()\n    two(b)\n    three()\n    four(-a)\n"
    assert first_mutant(split(old, new)) == old.replace("four(a)", "four(-a)")


def test_an_undone_line_gets_back_the_import_and_the_helper_that_it_needs():
    old = "import os\n\n\ndef helper():\n    return 1\n\n\ndef f():\n    return os.sep * helper()\n"
    hunks = split(old, "def f():\n    return '/'\n")
    assert [hunk.place()["is_removal"] for hunk in hunks] == [True, False]
    assert ast.dump(ast.parse(first_mutant(hunks, 1))) == ast.dump(ast.parse(old))
    assert Mutants(hunks).users(hunks[0]) == [hunks[1]]


def test_go_is_left_with_no_import_missing_and_none_unused():
    old = 'package a\n\nimport "fmt"\n\nfunc F() string {\n\treturn fmt.Sprint(1)\n}\n'
    new = old.replace('"fmt"', '"strconv"').replace("fmt.Sprint", "strconv.Itoa")
    mutant = first_mutant(split(old, new, "a.go"))
    assert 'import "fmt"\n' in mutant
    assert 'import _ "strconv"\n' in mutant


def test_lines_that_open_and_close_a_block_are_one_hunk():
    old = "function f() {\n  a();\n  b();\n  c();\n}\n"
    new = "function f() {\n  a();\n  if (x) {\n  b();\n  }\n  c();\n}\n"
    assert lines(split(old, new, "a.js")) == [(3, 5)]


def test_a_deleted_file_is_one_hunk_that_brings_the_file_back():
    old = f"import os\n\nRATE = 2\n\n\n{ADD}"
    hunks = split(old, "")
    assert (lines(hunks), first_mutant(hunks)) == ([(0, 0)], old)


def test_a_file_as_windows_saves_it_is_cut_like_a_clean_one():
    def saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").rstrip().encode() + b" # caf\xe9"

    new = f"{ADD}\ndef neg(a):\n    return -a\n"
    assert lines(split(saved(ADD), saved(new))) == lines(split(ADD, new)) == [(4, 5)]


_BODY = st.lists(st.sampled_from(["a()", "b()", "c = 1", "# note", "", "if c:\n        d()"]))
_BODIES = st.lists(st.tuples(_BODY, _BODY), min_size=1, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(_BODIES)
def test_the_hunks_hold_every_difference_and_every_mutant_parses(bodies):
    old, new = (
        "".join(
            f"def f{n}():\n    first()\n" + "".join(f"    {line}\n" for line in pair[side])
            for n, pair in enumerate(bodies)
        )
        for side in (0, 1)
    )
    hunks = split(old, new)
    undone = new.splitlines(keepends=True)
    for hunk in reversed(hunks):
        undone[hunk.at - 1 : hunk.at - 1 + len(hunk.new)] = [hunk.file.old.raw(hunk.old).decode()]
    assert ast.dump(ast.parse("".join(undone))) == ast.dump(ast.parse(old))
    for mutant in (mutant for hunk in hunks for mutant in Mutants(hunks).of(hunk)):
        ast.parse(*mutant.files.values())
