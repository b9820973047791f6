"""Which files of a change have hunks."""

from agents.adapters.syntax import outline
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.target import Target
from agents.flow.evidence.hunks.changes import LARGEST_FILE_BYTES, changed_code
from agents.flow.evidence.hunks.mutants import Mutants
from tests.support.repositories import CALC, commit_files, git

NEGATE = "def negate(a):\n    return -a\n"


def change(repository, files):
    parent, head = git(repository, "rev-parse", "HEAD"), commit_files(repository, files)
    clone = PrivateClone(repository.with_name("store"))
    clone.take_head(Target(repository))
    return changed_code(clone, parent, clone.tree_of(head))


def places(code):
    return [(hunk.file.path, hunk.place()["start"]) for hunk in code.hunks]


def test_only_non_test_code_has_hunks_and_a_renamed_file_only_what_changed(repository):
    git(repository, "mv", "calc.py", "sum é.py")
    (repository / "link.py").symlink_to("/etc/passwd")
    git(repository, "add", "link.py")
    others = ("test_new.py", "README.md", "package.json", ".github/workflows/ci.yml", ".gitignore")
    files = dict.fromkeys(others, "x = 1\n") | {"logo.png": bytes(500), "rates.csv": "a,1\n"}
    code = change(repository, files | {"sum é.py": CALC["calc.py"] + NEGATE})
    assert (places(code), code.too_large) == ([("rates.csv", 1), ("sum é.py", 3)], [])


def test_a_function_that_moves_to_another_file_is_marked_only_there(repository):
    commit_files(repository, {"calc.py": CALC["calc.py"] + NEGATE, "signs.py": "import os\n"})
    code = change(repository, {"calc.py": CALC["calc.py"], "signs.py": f"import os\n{NEGATE}"})
    assert places(code) == [("signs.py", 2)]


def test_a_name_is_followed_into_other_files_unless_they_define_it_too(repository):
    uses = "def tax(a):\n    return a * RATE\n"
    code = change(repository, {"a.py": "RATE = 1\n", "b.py": uses, "c.py": f"RATE = 2\n{uses}"})
    assert [user.file.path for user in Mutants(code.hunks).users(code.hunks[0])] == ["b.py"]


def test_a_file_that_would_hold_up_the_gate_is_listed_whole(repository, monkeypatch):
    monkeypatch.setattr(outline, "_TIME_LIMIT_SECONDS", -1)
    code = change(repository, {"big.sql": "x\n" * LARGEST_FILE_BYTES, "deep.py": NEGATE})
    assert (code.hunks, [each["path"] for each in code.too_large]) == ([], ["big.sql", "deep.py"])
