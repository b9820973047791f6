import codecs

import pytest

from agents.adapters.files.problem import FileProblem
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.patch_files import apply_patch
from agents.adapters.workspace.target import Target
from tests.support.repositories import commit_files, git, make_repository

TEXT = "één\ntwo\n\nthree\nfour\n"
EDITED = TEXT.replace("two", "twée\nand more")
SAVED_AS = {
    "as written": str.encode,
    "with CRLF": lambda patch: patch.replace("\n", "\r\n").encode(),
    "with a mark": lambda patch: codecs.BOM_UTF8 + patch.encode(),
    "by PowerShell": lambda patch: patch.replace("\n", "\r\n").encode("utf-16"),
    "as bare UTF-16": lambda patch: patch.encode("utf-16-be"),
    "trimmed": lambda patch: patch.replace("\n \n", "\n\n").strip().encode(),
}


def clone_of(repository):
    clone = PrivateClone(repository.with_name("store"))
    return clone, clone.take_head(Target(repository))


@pytest.mark.parametrize(
    "command",
    [("diff", "HEAD^"), ("diff", "--no-prefix", "HEAD^"), ("format-patch", "--stdout", "-1")],
)
def test_a_patch_reads_the_same_however_it_is_saved(tmp_path, command):
    repository = make_repository(tmp_path / "r", {"a b.txt": TEXT, "gone": "x\n", "old": TEXT * 9})
    clone, before = clone_of(repository)
    git(repository, "rm", "--quiet", "gone", "old")
    commit_files(repository, {"a b.txt": EDITED, "new/é.txt": "new\n", "moved": TEXT * 9 + "x\n"})
    patch, after = git(repository, *command) + "\n", git(repository, "rev-parse", "HEAD^{tree}")

    trees = {name: apply_patch(clone, before, save(patch)) for name, save in SAVED_AS.items()}

    assert trees == dict.fromkeys(SAVED_AS, after)


@pytest.mark.parametrize(
    "stored",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_patched_file_keeps_its_encoding_and_line_endings(tmp_path, stored):
    repository = make_repository(tmp_path / "r", {"a.txt": TEXT})
    commit_files(repository, {"a.txt": EDITED})
    patch = git(repository, "diff", "HEAD^") + "\n"
    commit_files(repository, {"a.txt": stored(TEXT)})
    clone, before = clone_of(repository)

    for save in SAVED_AS.values():
        tree = apply_patch(clone, before, save(patch))
        assert clone.run("cat-file", "blob", f"{tree}:a.txt") == stored(EDITED)


def test_a_patch_in_a_code_page_fits_only_files_in_that_code_page(tmp_path):
    files = {"old.txt": "é\n".encode("cp1252"), "new.txt": "e\n"}
    clone, before = clone_of(make_repository(tmp_path / "r", files))

    def adding_to(path, line):
        return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1,2 @@\n {line}\n+ü\n".encode("cp1252")

    tree = apply_patch(clone, before, adding_to("old.txt", "é"))
    assert clone.run("cat-file", "blob", f"{tree}:old.txt") == "é\nü\n".encode("cp1252")
    with pytest.raises(FileProblem, match="save it as UTF-8"):
        apply_patch(clone, before, adding_to("new.txt", "e"))
