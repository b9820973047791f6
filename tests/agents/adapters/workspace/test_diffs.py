"""What the lines of a diff do not tell reaches the API's list of changes and the page alike."""

from dataclasses import asdict

import pytest

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import diff_between
from agents.adapters.workspace.target import Target
from agents.flow.triggers.detection import find_triggers
from agents.models import Approval
from agents.web.rendering.diffs import show_diff
from tests.support.repositories import commit_files, git


@pytest.fixture
def last_commit(repository):
    def diff():
        clone = PrivateClone(repository.parent / "store")
        head = clone.take_head(Target(repository))
        return diff_between(clone, f"{head}^", head)

    return diff


def test_modes_links_submodules_and_binary_files_are_named(repository, last_commit):
    (repository / "calc.py").chmod(0o755)
    (repository / "README.md").unlink()
    (repository / "README.md").symlink_to("../elsewhere")
    git(repository, "add", ".")
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    (repository / "vendor").mkdir()
    commit_files(repository, {"logo.png": bytes(range(256))})
    diff = last_commit()

    assert [(f.path, f.status, f.old_mode, f.new_mode, f.link_target) for f in diff.files] == [
        ("README.md", "modified", "100644", "120000", "../elsewhere"),
        ("calc.py", "modified", "100644", "100755", ""),
        ("logo.png", "added", "", "100644", ""),
        ("vendor", "added", "", "160000", ""),
    ]
    assert [file.path for file in diff.files if file.binary] == ["logo.png"]
    shown = {file.path: file for file in show_diff(diff.text).files}
    assert shown["README.md"].link_target == "../elsewhere"
    assert shown["vendor"].remarks == ["submodule"]
    assert "1" * 40 in shown["vendor"].rows


def test_invisible_characters_are_named_in_lines_and_in_file_names(repository, last_commit):
    commit_files(
        repository,
        {"a.py": "x = 1 # \u202e\u200b\n", "b\u2066.py": "", "c\td": "", "crlf.py": "x = 1\r\n"},
    )
    diff = last_commit()

    assert [f.invisible for f in diff.files] == [["U+200B", "U+202E"], ["U+2066"], ["U+0009"], []]
    flagged = ["invisible characters" in file.remarks for file in show_diff(diff.text).files]
    assert flagged == [True, True, True, False]


def test_what_git_said_of_a_name_that_can_move_is_not_remembered(repository):
    clone = PrivateClone(repository.parent / "store")
    first = clone.take_head(Target(repository))
    for names in (["a"], ["a", "b"]):
        commit_files(repository, dict.fromkeys(names, "text"))
        clone.run("update-ref", "refs/heads/moving", clone.take_head(Target(repository)))

        assert [file.path for file in diff_between(clone, first, "moving").files] == names
        assert clone.tree_of("moving") == git(repository, "rev-parse", "HEAD^{tree}")


LINES = "".join(f"value_{number} = {number}\n" for number in range(300))


def moved(repository, old, new, content=LINES):
    commit_files(repository, {old: LINES})
    git(repository, "rm", "--quiet", old)
    commit_files(repository, {new: content})


def raised(diff):
    return {each["type"]: each["reason"] for each in find_triggers(diff.files, diff.text)}


@pytest.mark.parametrize(
    ("old", "new"), [("a.py", "lib/longer.py"), ("a b/c.py", 'd "é"\t.py'), ('"b', "rename to x")]
)
def test_a_moved_file_is_a_rename_and_the_one_line_that_changed(repository, last_commit, old, new):
    moved(repository, old, new, LINES.replace("= 7\n", "= 8\n"))
    diff = last_commit()

    assert [(f.status, f.old_path, f.path, f.added, f.removed) for f in diff.files] == [
        ("renamed", old, new, 1, 1)
    ]
    assert list(raised(diff)) == ["commit"]
    assert [(file.old_path, file.path) for file in show_diff(diff.text).files] == [(old, new)]


@pytest.mark.parametrize(
    ("old", "new", "trigger"),
    [
        (".github/workflows/ci.yml", "ci.off", "ci_change"),
        ("notes.yml", ".github/workflows/ci.yml", "ci_change"),
        ("requirements.txt", "old.txt", "dependency_change"),
        ("test_a.py", "a.py", "test_weakened"),
        ("tests/test_a.py", "tests/a.py", "test_weakened"),
        ("test/a.js", "test/a.js.off", "test_weakened"),
        ("test_a.py", "tests/test_b.py", "commit"),
    ],
)
def test_rules_on_paths_see_both_names(repository, last_commit, old, new, trigger):
    moved(repository, old, new)
    diff = last_commit()

    assert set(raised(diff)) == {"commit", trigger}
    assert Approval(changes=[asdict(file) for file in diff.files]).files == [old, new]
    assert (diff.files[0].old_mode, diff.files[0].new_mode) == ("100644", "100644")


def test_a_moved_link_still_shows_where_it_points(repository, last_commit):
    (repository / "link").symlink_to("../outside")
    git(repository, "add", ".")
    commit_files(repository, {"lib/a": ""})
    git(repository, "mv", "link", "lib/link")
    git(repository, "commit", "--quiet", "--message", "Move")

    assert [(f.path, f.status, f.link_target) for f in last_commit().files] == [
        ("lib/link", "added", "../outside"),
        ("link", "deleted", ""),
    ]
