import pytest


@pytest.mark.parametrize(
    ("path", "good", "old", "new"),
    [
        ("a.js", "function f() {\n  return [1];\n}\n", "]", ""),
        ("a.ts", "const a = {\n  b: 1,\n  c: 2,\n};\n", "1,", "1"),
        ("a.tsx", "const A = () => (\n  <b>{1}</b>\n);\n", "}", ""),
        ("a.go", "package a\n\nfunc f() {\n\tg(1)\n}\n", "1)", "1"),
        ("a.rs", "fn f() {\n    let a = 1;\n    g(a);\n}\n", "1;", "1"),
        ("A.java", "class A {\n  int a = 1;\n}\n", ";", ""),
        ("a.rb", "def f\n  1\nend\n", "end", ""),
        ("a.php", "<?php\n$a = 1;\n$b = 2;\n", "1;", "1"),
        ("a.cs", "class A {\n  int a = 1;\n}\n", ";", ""),
        ("a.c", "int f() {\n  return 1;\n}\n", "}", ""),
        ("a.cpp", "int f() {\n  return g(1);\n}\n", "1)", "1"),
        ("a.yml", "a:\n  b: 1\n  c: ${{ env.C }}\n", "  c", " c"),
        ("tsconfig.json", '{\n  // Why.\n  "a": [1,],\n}\n', "]", ""),
        ("a.py", 'def f():\n    print(f"{1}")\n', '")', '"'),
    ],
)
def test_a_new_syntax_error_is_reported_with_its_line(files, path, good, old, new):
    assert "syntax" not in files.write(path, good)
    warning = files.edit(path, old, new).splitlines()[-1]
    assert "syntax error" in warning and "line " in warning


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "type Pair[T] = tuple[T, T]\n\n\ndef first[T](pair: Pair[T]) -> T: ...\n"),
        ("a.py", 'print(f"{names["first"]}")\n'),
        ("a.json", "\ufeff{}\n"),
        (".vscode/settings.json", '{"url": "a://b", /* Why. */ "c": ",]",}\n'),
        ("a.js", "// @flow\nexport function f(a: ?string): void {}\n"),
        ("a.ts", "interface F {\n  <A>(a: A): A\n  <A, B>(a: A, b: B): B\n}\n"),
        ("a.h", '#ifdef __cplusplus\nextern "C" {\n#endif\nEXPORT int f(void) PURE;\n'),
        ("a.yaml", "a: !Ref b\n---\nc: &c [1]\nd: *c\n"),
        ("chart/templates/a.yaml", "{{- if .Values.on }}\na: 1\n{{- end }}\n"),
    ],
)
def test_valid_code_that_a_parser_does_not_know_draws_no_warning(files, path, source):
    assert "\n" not in files.write(path, source)


def test_in_a_file_that_the_grammar_cannot_read_a_lost_bracket_is_still_reported(files):
    files.write("a.js", "function f(a: ?string) {\n  g(1);\n}\n")
    assert "syntax" not in files.edit("a.js", "1", "2")
    assert "brackets no longer pair up" in files.edit("a.js", "2)", "2")
