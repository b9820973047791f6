import codecs
import errno
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.files.operations import Files
from agents.adapters.files.problem import FileProblem
from agents.adapters.files.text import decode
from agents.faults import Fault

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\n", "a\nb", "a\nB", b"a\r\nB\r\nc\n"),
        (b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "A\r\nb", b"A\r\nb\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nx\nb\nc", b"a\r\nx\r\nb\nc\r\n"),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        (b"a\nb", "b", "B", b"a\nB"),
        (b"// \xa9\nx=1\n", "x=1", "x=2", b"// \xa9\nx=2\n"),
        (b"\xc3\xa9 \xff\nx\n", "x", "y", b"\xc3\xa9 \xff\ny\n"),
        (b"# coding: koi8-r\n\xc4\xc1\n", "да", "а", b"# coding: koi8-r\n\xc1\n"),  # noqa: RUF001
        (codecs.BOM_UTF8 + b"a\n", "a", "b", codecs.BOM_UTF8 + b"b\n"),
        ("a\r\n".encode("utf-16"), "a", "b\nc", "b\r\nc\r\n".encode("utf-16")),
    ],
)
def test_an_edit_keeps_endings_encoding_and_mark(files, put, before, old, new, after):
    file = put("f", before)
    files.edit("f", old, new)
    assert file.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("if a:\n    b\n    c\n", "b\nc", "b\nx\nc", "if a:\n    b\n    x\n    c\n"),
        ("if a:\n  b\n", "if a:\n    b", "if a:\n    if z:\n        b", "if a:\n  if z:\n    b\n"),
        (
            "{\n\tif a {\n\t\tb\n",
            "    if a {\n        b",
            "    if a {\n        c",
            "{\n\tif a {\n\t\tc\n",
        ),
        ("\tb\n", "    b", "    if a:\n        b", "\tif a:\n\t\tb\n"),
        ("a  \nb\n", "a\nb\n", "a\nc\n", "a  \nc\n"),
        ("x = f(1,2)\n", "x = f(1, 2)", "x = f(1, 3)", "x = f(1, 3)\n"),
        ("a\n\nb\nc\n", "a\nb\n", "", "c\n"),
        ("a\n  b", "    b\n", "    c\n", "a\n  c"),
        ("    a\n    b\n", "a\n    b ", "a\n    c", "    a\n    c\n"),
        ("def f():\n    a\n", "  a", "  a\n  b", "def f():\n    a\n    b\n"),
    ],
)
def test_a_unique_match_apart_from_whitespace_is_applied(files, put, before, old, new, after):
    file = put("f", before)
    files.edit("f", old, new)
    assert file.read_text() == after


@pytest.mark.parametrize(
    ("before", "old", "new", "words"),
    [
        ("x=1\nx=1\n", "x=1", "y", "2 matches, at lines 1, 2"),
        ("a\na\na\n", "a\na", "y", "2 matches"),
        ("  f(a)\n\tf(a)\n", "f( a )", "y", "2 matches"),
        ("one\ntotal = a + b\n", "total = a - b", "y", "nearest lines are:\n1\tone\n2\ttotal = a"),
        ("not x\n", "notx", "y", "not in the file"),
        ("a\n", "1\ta", "y", "line numbers"),
        ("total = a + b\n", "total = a - b", "total = a + b", "already at line 1"),
        ("if a:\n  b\n  c\nd\n", "if a:\n  b\n  c\n  d", "y", "nested differently"),
        ("", "a", "y", "not in the file"),
        ("a\n", "\n\n", "y", "not in the file"),
        ("a\n", "", "y", "empty"),
        ("a\n", "a", "a", "the same"),
        ("a\n", "a", "\ud800", "surrogate"),
        (b"\xa9 a\n", "a", "é", "only ASCII"),
        (b"\xc3\xa9 \xff\nx\n", "x", "é", "only ASCII"),
        (b"a\x00", "a", "y", "binary"),
        ("a\nb\n", "a\nb", "a\n# ... rest of the code unchanged", "replace real code"),
    ],
    ids=ascii,
)
def test_a_doubtful_edit_changes_nothing_and_says_why(files, put, before, old, new, words):
    file = put("f", before)
    original = file.read_bytes()
    with pytest.raises(FileProblem) as caught:
        files.edit("f", old, new)
    assert words in str(caught.value)
    assert file.read_bytes() == original


def test_an_exact_match_is_replaced_to_the_letter(files, put):
    file = put("f", "def f():\n    a\n")
    files.edit("f", "a", "a\nf()")
    assert file.read_text() == "def f():\n    a\nf()\n"


def test_the_result_shows_each_changed_line_with_its_new_number(files, put):
    put("f", "x\n" + "-\n" * 20 + "x\n")
    result = files.edit("f", "x", "y\nz", replace_all=True)
    assert result.startswith("Edited f (2 replacements):\n1\ty\n2\tz\n")
    assert "[…]" in result and result.endswith("23\ty\n24\tz")


def test_editing_and_writing_keep_the_mode(files, put):
    file = put("run.sh", "a\n")
    file.chmod(0o750)
    files.edit("run.sh", "a", "b")
    files.write("run.sh", "c\n")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("c\n", 0o750)


def test_a_full_disk_is_a_fault_that_leaves_the_file_whole(files, root, put, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "full")

    file = put("f", "a\n")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(Fault, match="disk"):
        files.edit("f", "a", "b")
    assert (list(root.iterdir()), file.read_text()) == ([file], "a\n")


@pytest.mark.parametrize(
    ("path", "good"), [("a.py", "x = [1]\n"), ("a.json", "[1]\n"), ("a.toml", "x = [1]\n")]
)
def test_only_a_new_syntax_error_is_a_warning(files, path, good):
    assert "syntax" not in files.write(path, good)
    assert "now has a syntax error" in files.edit(path, "]", "")
    assert "did not parse before" in files.edit(path, "1", "2")
    assert "parse" not in files.edit(path, "2", "2]")


def test_writing_makes_folders_and_takes_new_content_as_it_is(files, root):
    assert files.write("a/b/公共 c.txt", "x\r\ny") == "Created a/b/公共 c.txt (2 lines)."
    assert (root / "a/b/公共 c.txt").read_bytes() == b"x\r\ny"


def test_rewriting_keeps_what_the_model_cannot_see(files, put):
    file = put("f", codecs.BOM_UTF8 + b"a\r\nb\r\n")
    files.write("f", "a\nx\ny")
    assert file.read_bytes() == codecs.BOM_UTF8 + b"a\r\nx\r\ny\r\n"


@pytest.mark.parametrize(
    "line",
    [
        "# rest unchanged",
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "/* The rest of the class remains the same */",
        "<!-- other content unchanged -->",
        "# (rest of code)",
        "[... remaining methods ...]",
        "...  # rest unchanged",
        "# rest of the module unchanged",
        "# rest of the script unchanged",
        "# The rest of the file is left unchanged",
        "# Rest of the code remains exactly the same",
        "pass  # rest unchanged",
        "pass  # unchanged",
        "return 2  # ... rest of the code unchanged ...",
        "run(); // ... existing code ...",
        '"""rest unchanged"""',
        "# unchanged",
        "# no changes below this line",
        "(rest unchanged)",
    ],
)
def test_a_write_that_stands_a_comment_in_for_code_is_refused(files, put, line):
    file = put("f", "one\ntwo\nthree\n")
    with pytest.raises(FileProblem, match="replace real code"):
        files.write("f", f"one\n{line}\n")
    assert file.read_text() == "one\ntwo\nthree\n"


@pytest.mark.parametrize(
    "line",
    [
        "# The rest of the code assumes UTF-8.",
        "...",
        "...rest,",
        "...existing,",
        "... other = 1",
        "...rest",
        "# Other tests",
        "# The rest of the string is left unchanged.",
        "# Unchanged files are skipped.",
        "return text  # unchanged",
        "body = data[4:]  # the rest of the file",
        '"""Return the rest unchanged."""',
        '"""The rest of the file."""',
        'note = "rest unchanged"',
        "rest = unchanged",
    ],
)
def test_ordinary_comments_and_spreads_are_written(files, put, line):
    file = put("f", "one\ntwo\n")
    files.write("f", f"one\n{line}\n")
    assert line in file.read_text()


endings = st.sampled_from(["\n", "\r\n"])
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])


def edited(data, old, new):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "f").write_bytes(data)
        Files(Path(folder)).edit("f", old, new)
        return (Path(folder) / "f").read_bytes()


@seeded
@given(
    st.lists(st.tuples(st.text("ab é\t\x0c", max_size=5), endings), min_size=1, max_size=8),
    encodings,
    st.booleans(),
    st.data(),
)
def test_an_edit_touches_no_byte_outside_its_match(rows, encoding, final_newline, data):
    lines = [f"<{number}{text}>" for number, (text, _) in enumerate(rows)]
    ends = [ending for _, ending in rows[:-1]] + [rows[-1][1] * final_newline]
    first = data.draw(st.integers(0, len(rows) - 1))
    last = data.draw(st.integers(first, len(rows) - 1))
    new = data.draw(st.lists(st.text("xy", min_size=1, max_size=3), min_size=1, max_size=4))
    whole = list(map(str.__add__, lines, ends))
    before = "".join(whole).encode(encoding)
    # As the model reads it, which for cp1252 is by a guess.
    old = "\n".join(decode(before).text.split("\n")[first : last + 1])
    assert old == "\n".join(lines[first : last + 1]) or encoding == "cp1252"

    after = edited(before, old, "\n".join(new))

    head, tail = "".join(whole[:first]), ends[last] + "".join(whole[last + 1 :])
    middle = after.decode(encoding).removeprefix(head).removesuffix(tail)
    assert after == (head + middle + tail).encode(encoding)
    assert middle.replace("\r\n", "\n") == "\n".join(new)
    if set(ends) == {"\r\n"}:
        assert middle == "\r\n".join(new)


@seeded
@given(
    st.lists(st.integers(0, 3), min_size=2, max_size=6),
    st.sampled_from(["\t", "  ", "    "]),
    st.sampled_from(["\t", "  ", "    "]),
    st.integers(0, 2),
)
def test_the_files_indentation_wins_over_the_models(depths, real, mine, lost):
    def block(unit, extra, word):
        return "\n".join(f"{unit * (d + extra)}{word}{n}" for n, d in enumerate(depths))

    before = f"top\n{block(real, lost, 'old')}\nend\n"
    after = edited(before.encode(), block(mine, 0, "old"), block(mine, 0, "new"))
    assert after.decode() == before.replace("old", "new")
