"""A file is written by its mark, its declared encoding or as UTF-8, and never by a guess."""

import pytest

from agents.adapters.files.attributes import PathAttributes
from agents.adapters.files.operations import Files
from agents.adapters.files.problem import FileProblem

JAPANESE = "// これは設定ファイルです。下限の値をここで指定してください。\nlimit = 1\n"


def under(root, **attributes):
    return Files(root, attributes=lambda path: PathAttributes(**attributes))


def test_an_undeclared_encoding_is_read_by_a_guess_and_takes_only_ascii(files, put):
    file = put("a.c", JAPANESE.encode("shift_jis"))
    assert "下限の値" in files.read("a.c")
    assert "encoding is not known" in files.read("a.c")

    for change in (
        lambda: files.edit("a.c", "limit = 1", "limit = 1 // 上限"),
        lambda: files.write("a.c", f"{JAPANESE}// 上限\n"),
    ):
        with pytest.raises(FileProblem, match="only ASCII can be added, and '上限'"):
            change()
    files.edit("a.c", JAPANESE, JAPANESE.replace("1", "2"))
    assert file.read_bytes() == JAPANESE.replace("1", "2").encode("shift_jis")


@pytest.mark.parametrize(
    ("text", "encoding", "old"),
    [
        ("イ能ア設髙限", "cp932", "A"),
        ("設功功許", "big5", "]"),
        ("# 限設定設\nO = 1\n", "gbk", "O"),
    ],
)
def test_a_wrong_guess_lets_no_edit_split_a_character(files, put, text, encoding, old):
    file = put("a", text.encode(encoding))

    with pytest.raises(FileProblem, match="the character after it must stay"):
        files.edit("a", old, "Z", replace_all=True)
    assert file.read_bytes() == text.encode(encoding)


@pytest.mark.parametrize("body", ["", "下限\n"])
@pytest.mark.parametrize(
    ("name", "declaration"),
    [
        ("a.py", "#!/usr/bin/python\n# -*- coding: shift_jis -*-\n"),
        ("a.xml", '<?xml version="1.0" encoding="Shift_JIS"?>\n'),
        ("a.html", '<html>\n<head>\n<meta charset="shift_jis">\n'),
    ],
)
def test_a_file_is_written_in_the_encoding_that_it_declares(files, root, name, declaration, body):
    files.write(name, f"{declaration}{body}MARK\n")
    files.edit(name, "MARK", "上限")

    assert (root / name).read_bytes() == f"{declaration}{body}上限\n".encode("shift_jis")
    with pytest.raises(FileProblem, match="has no 'é'"):
        files.edit(name, "上限", "é")


@pytest.mark.parametrize(
    "start", ['open(f, encoding="latin-1")\n', '<?xml version="1.0" encoding="utf-16"?>\n']
)
def test_what_only_mentions_an_encoding_stays_utf_8(files, put, start):
    file = put("f", f"{start}MARK\n")
    files.edit("f", "MARK", "é")
    assert file.read_text() == f"{start}é\n"


@pytest.mark.parametrize("really", ["latin-1", "utf-8"])
def test_a_changed_declaration_takes_the_bytes_along(files, put, really):
    file = put("a.html", '<meta charset="iso-8859-1">café'.encode(really))
    files.edit("a.html", "iso-8859-1", "utf-8")
    assert file.read_text() == '<meta charset="utf-8">café'


@pytest.mark.parametrize(
    ("encoding", "mark", "codec"),
    [
        ("SHIFT-JIS", "", "shift_jis"),
        ("UTF-16", "\ufeff", "utf-16-le"),
        ("utf-16be-bom", "\ufeff", "utf-16-be"),
        ("UTF-16LE", "", "utf-16-le"),
    ],
)
def test_the_tools_follow_gitattributes(root, encoding, mark, codec):
    files = under(root, encoding=encoding, newline="\r\n")
    files.write("a.rc", "下限\n")
    files.edit("a.rc", "下限", "下限\n上限")

    assert (root / "a.rc").read_bytes() == f"{mark}下限\r\n上限\r\n".encode(codec)
    assert files.search("上限") == "a.rc:2: 上限"


def test_an_encoding_that_python_lacks_takes_only_ascii(root):
    with pytest.raises(FileProblem, match="only ASCII"):
        under(root, encoding="ARMSCII-8").write("a.txt", "é")


def test_a_file_under_a_filter_is_not_written(root, put):
    file, files = put("a.txt", "a"), under(root, filter="git-crypt")
    for change in (lambda: files.edit("a.txt", "a", "b"), lambda: files.write("b.txt", "b")):
        with pytest.raises(FileProblem, match="under the filter git-crypt"):
            change()
    assert (list(root.iterdir()), file.read_text()) == ([file], "a")
