"""An emptied function returns at once, and its file stays well formed, in every language."""

import pytest

from agents.adapters.syntax.emptying import emptied, trapped, without_values
from agents.adapters.syntax.errors import first_error
from agents.adapters.syntax.outline import Outline
from agents.adapters.syntax.parsing import PACKAGES, grammar_of

# A file, and what stands in it once its function is emptied.
CASES = [
    ("a.py", 'def f(a):\n    """Doc."""\n    if a:\n        g()\n', '"""\n    return \n    if a:'),
    ("a.py", "def f(a): return a\n", "def f(a): return ; return a"),
    ("a.py", "class A:\n  def __len__(self):\n    return 2\n", "    return 0\n    return 2"),
    ("a.js", "export function f(a) { return a }", "{ if (true) return ; return a }"),
    ("a.js", "const f = (a) => a + 1;", "(a) => undefined;"),
    ("a.js", "class A extends B { constructor() { super(); g() } }", "super(); if (true) return"),
    ("a.ts", "function f(): number { return 1 }", "if (Math.PI) return undefined as any; return 1"),
    ("a.tsx", "const F = () => <p>Hi</p>;", "() => undefined as any;"),
    ("a.go", "package a\nfunc F() (*T, error) { return g() }", "return *new(*T), *new(error) }"),
    ("a.go", "package a\nfunc (t T) F() (n int) { return 1 }", "if true { return  }; return 1"),
    ("a.rs", "fn f() -> io::Result<u8> { g() }", "{ return Ok(Default::default()) }; g()"),
    ("A.java", "class A { boolean f() { return g(); } }", "if (true) return false; return g()"),
    ("a.cs", "class A { async Task F() { await G(); } }", "if (true) return ; await"),
    ("a.cs", "class A { int F() => 1; }", "int F() => default;"),
    ("a.c", "struct p f(int a) { return g(a); }", "if (1) return (struct p){0}; return g(a)"),
    ("a.c", "void *f(void) { return g(); }", "if (1) return 0; "),
    ("a.cpp", "std::string A::f() { return g(); }", "if (1) return {}; return g()"),
    ("a.rb", "def f(a)\n  a + 1\nend\n", "  return nil if true; a + 1"),
    ("a.php", "<?php function f(): array { return g(); }", "if (true) return []; return g()"),
]


@pytest.mark.parametrize(("path", "source", "expected"), CASES)
def test_an_emptied_function_returns_before_its_first_statement(path, source, expected):
    outline = Outline(path, source.encode())
    [function] = outline.functions
    assert expected in emptied(outline, function).decode()
    for edited in filter(None, (emptied(outline, function), trapped(outline, function))):
        assert first_error(outline.grammar, edited) is None


def test_every_language_that_is_parsed_has_a_case():
    assert {grammar_of(path) for path, *_ in CASES} == set(PACKAGES)


def test_a_function_with_no_known_zero_can_only_be_made_to_fail():
    outline = Outline("a.php", b"<?php function f(): Cart { return g(); }")
    assert emptied(outline, outline.functions[0]) is None
    assert b"throw new" in trapped(outline, outline.functions[0])


def test_a_function_that_only_returns_its_zero_cannot_be_emptied():
    outline = Outline("A.java", b"class A { boolean f() { return false; } }")
    assert emptied(outline, outline.functions[0]) is None


def test_a_constant_keeps_its_name_and_loses_its_value():
    outline = Outline("a.py", b"A = 1\nB = [\n    2,\n]\n")
    assert without_values(outline, range(2, 5)) == b"A = 1\nB = None\n"
    assert without_values(Outline("a.go", b"package a\nconst A = 1\n"), [2]) is None
