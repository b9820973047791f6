from types import SimpleNamespace

import pytest

from agents.adapters.files.display import PAGE_CHARACTERS
from agents.harness.tools.tool import ToolProblem
from research.answers.history import History
from tests.support.answered import source_at_head
from tests.support.repositories import commit_files, git, make_repository

ADD = "def add(a, b):\n    return a + b\n"


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Five commits up to the pinned one. The clone has a later one too, and a side branch's."""
    directory = tmp_path_factory.mktemp("past")
    folder = make_repository(directory / "repo", {"old.py": ADD, "--all": "x\n", "*.py": "y\n"})
    first = git(folder, "rev-parse", "HEAD")
    git(folder, "switch", "--quiet", "--create", "side")
    side = commit_files(folder, {"side.py": "unmerged\n"}, "Unmerged work")
    source_at_head(folder, directory / "store")
    git(folder, "switch", "--quiet", "main")
    git(folder, "mv", "old.py", "calc.py")
    commit_files(folder, {"calc.py": ADD}, "Rename it")
    fix = commit_files(folder, {"calc.py": f"{ADD}LIMIT = 7\n"}, "Set a limit\n\nIt overflowed.")
    git(folder, "tag", "--annotate", "--message", "One", "v1.0")
    long = commit_files(folder, {"long.txt": f"{'x' * 5000}\n" * 150, "a.bin": b"\0"}, "Long lines")
    commit_files(folder, {"many.txt": "x\n" * 30_000, "small.txt": "small\n"}, "Many lines")
    source = source_at_head(folder, directory / "store")
    later = commit_files(folder, {"calc.py": "later\n"}, "Later work")
    git(folder, "tag", "v2.0")
    source_at_head(folder, directory / "store")
    blob = git(folder, "rev-parse", "HEAD:calc.py")
    ids = {"first": first, "side": side, "fix": fix, "long": long, "later": later, "blob": blob}
    return SimpleNamespace(tools=History(source), directory=directory, **ids)


def subjects(log):
    return [line.partition("Owner: ")[2] or line for line in log.splitlines()]


def test_the_log_ends_at_the_pinned_commit_follows_renames_and_filters(past):
    log = past.tools.log
    assert subjects(log()) == ["Many lines", "Long lines", "Set a limit", "Rename it", "Add files"]
    assert subjects(log(path="calc.py")) == ["Set a limit", "Rename it", "Add files"]
    assert subjects(log(message="OVERFLOW")) == subjects(log(code="LIMIT =")) == ["Set a limit"]
    assert subjects(log(commit=f"{past.fix[:8]}~2")) == ["Add files"]
    assert subjects(log(path="calc.py", skip=1, limit=1)) == [
        *("Rename it", "[There are older ones. Read on with skip=2.]")
    ]


def test_blame_puts_numbered_lines_under_the_commit_that_wrote_them(past):
    assert subjects(past.tools.blame("calc.py")) == [
        *("Add files]", "1\tdef add(a, b):", "2\t    return a + b", "Set a limit]", "3\tLIMIT = 7")
    ]
    assert past.tools.blame("old.py", commit=past.first, offset=2).startswith(f"[{past.first[:12]}")


def test_show_gives_the_whole_message_and_the_diff(past):
    shown = past.tools.show(past.fix[:7])
    assert "It overflowed." in shown and "1\t0\tcalc.py" in shown and "+LIMIT = 7" in shown
    assert "+def add" in past.tools.show(past.first)


def test_tags_name_commits_and_tell_the_first_release_up_to_the_pinned_commit(past):
    assert "(tag: v1.0) Owner: Set a limit" in past.tools.log(commit="v1.0", limit=1)
    assert "The oldest tag that includes it: v1.0" in past.tools.show(past.first)
    assert "v2.0" not in past.tools.show("HEAD") + past.tools.log()


def test_each_result_is_bounded_and_says_how_to_go_on(past):
    for result in (past.tools.blame("long.txt", limit=10**9), past.tools.show(past.long)):
        assert len(result) < PAGE_CHARACTERS and "ead on with offset=" in result
    assert "Give a file or a small folder" in past.tools.show("HEAD")
    assert "+small" in past.tools.show("HEAD", path="small.txt")


def test_no_tool_reaches_a_commit_that_is_not_an_ancestor(past):
    names = [past.later, f"{past.later}~1", past.side[:9], past.blob, "f" * 40, "main", "--all"]
    names += ["v2.0", "v2.0~1", "v1.0..v2.0", f"../bases/{past.later}"]
    names += ["HEAD~99", "HEAD:calc.py", f"HEAD..{past.later}", ":/Later", "HEAD@{1}", "HEAD\0"]
    refusals = set()
    for name in names:
        for tool in (past.tools.log, past.tools.blame, past.tools.show):
            with pytest.raises(ToolProblem) as refusal:
                tool(path="calc.py", commit=name)
            refusals.add(str(refusal.value))
    assert len(refusals) == 1  # So none tells that a later commit exists.


def test_words_that_look_like_options_or_patterns_are_only_words(past):
    output = f"--output={past.directory / 'written'}"
    for argument in ("path", "message", "code"):
        assert past.tools.log(**{argument: output}) == "No commit matches."
    assert not (past.directory / "written").exists()
    for path in ("--all", "*.py"):
        assert subjects(past.tools.log(path=path)) == ["Add files"]
    assert past.tools.blame("--all").endswith("1\tx")
    assert past.tools.log(message=".*") == past.tools.log(path=":(top)") == "No commit matches."


@pytest.mark.parametrize(
    ("tool", "arguments", "why"),
    [
        ("blame", {"path": "a.bin"}, "binary"),
        ("blame", {"path": "old.py"}, "not a file"),
        ("blame", {"path": "calc.py", "offset": 4}, "has 3 lines"),
        ("show", {"commit": "HEAD", "offset": 999}, "past the end"),
        ("log", {"skip": 5}, "all of the 5 commits"),
        ("log", {"path": "../x"}, "root"),
        ("log", {"code": "a\0"}, "one line"),
        ("log", {"message": "\ud800"}, "one line"),
    ],
)
def test_a_call_that_cannot_work_says_why(past, tool, arguments, why):
    with pytest.raises(ToolProblem, match=why):
        getattr(past.tools, tool)(**arguments)
