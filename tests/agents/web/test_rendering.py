import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from agents.adapters.workspace.patches import parse_patch
from agents.web.rendering.diffs import show_diff
from agents.web.rendering.text import markdown, one_line, plain
from tests.support.repositories import commit_files, git


def patch_of(repository, *options):
    """Through a file, since a pipe in text mode would turn carriage returns into newlines."""
    output = repository.with_name("patch")
    git(repository, *options, "diff-tree", "-r", "-p", f"--output={output}", "HEAD^", "HEAD")
    return output.read_bytes().decode()


def code_of(file):
    return [unescape(strip_tags(row)) for row in re.findall("<code>(.*?)</code>", file.rows)]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "<form action=/logout/><button>Approve</button></form>",
        "<!-- unseen -->",
        "[click](javascript:alert(1))",
        "[unseen]: http://localhost/",
    ],
)
def test_markup_from_a_model_is_shown_as_the_text_that_it_is(text):
    html = markdown(text)
    assert set(re.findall(r"<(\w+)", html)) == {"p"}
    assert unescape(strip_tags(html)).strip() == text


def test_markdown_loads_no_image_and_links_to_none_of_our_own_pages():
    html = markdown("![x](http://localhost/x.png) [y](/logout/)")
    assert "<img" not in html
    assert "/logout/" not in html


def test_markdown_keeps_lists_emphasis_and_code():
    html = markdown("2. **bold** `a < b`")
    assert '<ol start="2">' in html
    assert "<strong>bold</strong> <code>a &lt; b</code>" in html


@pytest.mark.parametrize(
    "character", "\u202e\u2066\u200b\u00ad\u00a0\u2028\u3164\ufeff\ufe0f\U000e0041\x1b\x0c\r"
)
def test_an_invisible_character_is_replaced_by_its_code_point(character):
    assert strip_tags(plain(f"a{character}b")) == f"aU+{ord(character):04X}b"


def test_an_invisible_character_written_as_an_entity_is_marked_too():
    assert "U+202E" in markdown("a&#x202e;b")


def test_ordinary_text_in_any_script_is_not_marked():
    text = "公共函数\tnaïve שלום \u26a0\ufe0f\n"
    assert plain(text) == text


def test_a_line_break_in_a_name_is_marked():
    assert strip_tags(one_line("a\nb")) == "aU+000Ab"


def test_lines_carry_their_numbers_on_both_sides(repository):
    commit_files(repository, {"calc.py": "def add(a, b):\n    total = a + b\n    return total"})
    [file] = parse_patch(patch_of(repository))
    assert [line[:3] for line in file.hunks[0].lines] == [
        (" ", 1, 1),
        ("-", 2, None),
        ("+", None, 2),
        ("+", None, 3),
        ("\\", None, None),
    ]


@pytest.mark.parametrize("line_break", ["\n", "\r", "\x0c", "\x85", "\u2028"])
def test_content_cannot_pose_as_a_file_header(repository, line_break):
    posing = ["x", "diff --git a/safe b/safe", "++ b/safe", "@@ -1 +1 @@", "new file mode 120000"]
    commit_files(repository, {"notes": line_break.join(posing) + "\n"})
    [file] = show_diff(patch_of(repository)).files
    assert (file.path, file.remarks in ([], ["invisible characters"])) == ("notes", True)
    assert all(line in " ".join(code_of(file)) for line in posing)


@pytest.mark.parametrize("quoting", ["true", "false"])
@pytest.mark.parametrize("name", ["公共函数.cpp", "a b/c d", 'q"uote\\', "new\nline", "x b/x"])
def test_a_file_is_shown_by_its_real_name(repository, name, quoting):
    (repository / name).parent.mkdir(exist_ok=True)
    (repository / name).write_text("x\n")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Add")
    [file] = parse_patch(patch_of(repository, "-c", f"core.quotePath={quoting}"))
    assert file.path == name


def test_changes_that_have_no_lines_are_shown(repository):
    (repository / "calc.py").chmod(0o755)
    (repository / "link").symlink_to("README.md")
    git(repository, "rm", ".gitignore")
    git(repository, "add", ".")
    commit_files(repository, {"logo.png": b"\x89\0\0", "empty": ""})
    files = {file.path: file for file in show_diff(patch_of(repository)).files}
    assert {path: (file.status, file.remarks) for path, file in files.items()} == {
        ".gitignore": ("deleted", []),
        "calc.py": ("modified", ["regular file (100644) → executable (100755)"]),
        "empty": ("added", []),
        "link": ("added", ["symbolic link"]),
        "logo.png": ("added", ["binary"]),
    }
    assert "README.md" in code_of(files["link"])


@pytest.mark.parametrize("name", ["a.py", "a.js", "a.html", "a.md", "a.c", "a.yaml", "Makefile"])
def test_colouring_changes_no_character(repository, name):
    lines = ["", "\t<b>&amp;</b>  ", '"""', "```python", "x = '</code>' /* y", "```", "", "# z"]
    commit_files(repository, {name: "\n".join(lines) + "\n"})
    [file] = show_diff(patch_of(repository)).files
    assert code_of(file)[1:] == lines
    assert set(re.findall(r"<(\w+)", file.rows)) == {"div", "span", "code"}


def test_code_is_coloured_by_its_language(repository):
    commit_files(repository, {"new.py": "def f():\n    pass\n"})
    assert '<span class="tok-keyword">def</span>' in show_diff(patch_of(repository)).files[0].rows


def test_windows_line_ends_are_shown_but_raise_no_alarm(repository):
    commit_files(repository, {"new.py": "x = 1\r\n"})
    diff = show_diff(patch_of(repository))
    assert code_of(diff.files[0])[1:] == ["x = 1CR"]
    assert not diff.hides_characters


def test_a_large_diff_is_coloured_once_for_each_content_and_layout(repository, monkeypatch):
    commit_files(repository, {"again.py": "".join(f"v{n} = {'1' * 90}\n" for n in range(250))})
    patch = patch_of(repository)
    first = show_diff(patch, whole=False)
    monkeypatch.setattr("agents.web.rendering.syntax.SECONDS_PER_DIFF", 0)

    assert "tok-" in first.files[0].rows
    assert show_diff(patch, whole=False) == first
    assert "halves" in show_diff(patch, split=True, whole=False).files[0].rows
    assert "w249" in show_diff(patch.replace("v249", "w249"), whole=False).files[0].rows


def test_a_diff_too_slow_to_colour_is_still_shown_whole(repository, monkeypatch):
    monkeypatch.setattr("agents.web.rendering.syntax.SECONDS_PER_DIFF", 0)
    lines = [f"value_{number} = {'1' * 90}" for number in range(5000)]
    commit_files(repository, {"big.py": "\n".join(lines) + "\n"})
    [file] = show_diff(patch_of(repository)).files
    assert code_of(file)[1:] == lines
    assert "tok-" not in file.rows
