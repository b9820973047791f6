"""The tree to approve, its diff and its export."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.workspace import trees
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.adapters.workspace.target import Target
from agents.adapters.workspace.workspace import Workspace, exclusive_directory
from agents.disk import file_lock, remove
from tests.support.repositories import commit_files, git, make_repository

pytestmark = pytest.mark.slow


class Bench:
    def __init__(self, repository):
        self.clone = PrivateClone(repository.parent / "store")
        self.base = self.clone.take_head(Target(repository))
        directory = repository.parent / "task"
        directory.mkdir()
        self.workspace = Workspace(directory, self.clone, base=self.base, parent=self.base)
        self.workspace.bring_to("")
        self.files = self.workspace.files

    def diff(self):
        return diff_between(self.clone, self.base, self.workspace.write_tree())

    def changes(self):
        return {file.path: file.status for file in self.diff().files}


def contents(root):
    return {
        path.relative_to(root): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in root.rglob("*")
        if ".git" not in path.relative_to(root).parts and (path.is_symlink() or path.is_file())
    }


names = st.sampled_from(["a", "b", "c d", "-e", ":f", "公共", 'g"\n', "*", "calc.py"])
paths = st.lists(names, min_size=1, max_size=3).map(lambda parts: Path(*parts))
things = st.one_of(st.binary(max_size=20), st.sampled_from(["link", "executable", "gone"]))
edits = st.lists(st.tuples(paths, things), max_size=6)


def apply(root, changes):
    for path, thing in changes:
        for folder in reversed(path.parents[:-1]):
            if (root / folder).is_symlink() or not (root / folder).is_dir():
                remove(root / folder)
                (root / folder).mkdir()
        remove(root / path)
        if thing == "link":
            (root / path).symlink_to("a")
        elif thing != "gone":
            (root / path).write_bytes(b"#!/bin/sh\r\n" if thing == "executable" else thing)
            (root / path).chmod(0o755 if thing == "executable" else 0o644)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(committed=edits, rounds=st.lists(edits, min_size=1, max_size=2))
def test_an_export_of_the_tree_holds_exactly_the_workspaces_files(committed, rounds):
    with tempfile.TemporaryDirectory() as folder:
        repository = make_repository(Path(folder, "repository"))
        apply(repository, committed)
        git(repository, "add", "--all")
        commit_files(repository, {".gitattributes": "* export-ignore export-subst\n"})
        bench = Bench(repository)
        for changes in rounds:
            apply(bench.files, changes)
            with bench.workspace.export(bench.workspace.write_tree()) as export:
                assert contents(export) == contents(bench.files)


def test_ignored_files_and_litter_stay_out_but_a_tracked_ignored_file_counts(repository):
    commit_files(repository, {"tracked.log": "1"})
    bench = Bench(repository)
    (bench.files / "__pycache__").mkdir()
    for name in ("tracked.log", "new.log", "__pycache__/calc.pyc", "new.py"):
        (bench.files / name).write_text("2")

    assert bench.changes() == {"new.py": "added", "tracked.log": "modified"}


def test_a_nested_repository_gives_its_files_and_its_filter_never_runs(repository, tmp_path):
    bench = Bench(repository)
    nested = make_repository(bench.files / "nested", {"a.py": "", ".gitattributes": "* filter=f\n"})
    for git_directory in (nested, bench.files):
        git(git_directory, "config", "filter.f.clean", f"touch {tmp_path / 'ran'}; cat")
    (nested / "a.py").write_text("changed")
    (nested / "b.log").write_text("ignored")

    assert bench.changes() == {"nested/.gitattributes": "added", "nested/a.py": "added"}
    assert not (tmp_path / "ran").exists()


def test_a_submodule_entry_carries_over(repository):
    git(repository, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    git(repository, "commit", "--message", "Add a submodule")
    bench = Bench(repository)
    (bench.files / "new.py").touch()

    assert bench.changes() == {"new.py": "added"}


def test_a_file_that_became_a_pipe_is_a_deletion(repository):
    bench = Bench(repository)
    (bench.files / "calc.py").unlink()
    os.mkfifo(bench.files / "calc.py")

    assert bench.changes() == {"calc.py": "deleted"}


def test_neither_an_attribute_nor_a_nul_hides_code_from_the_diff(repository):
    bench = Bench(repository)
    (bench.files / ".gitattributes").write_text("*.py -diff\n")
    (bench.files / "calc.py").write_text("first_secret()\n")
    (bench.files / "nul.js").write_bytes(b"// \0 \xa9 and a long comment\nsecond_secret()\n")
    (bench.files / "image.png").write_bytes(bytes(range(256)))
    diff = bench.diff()

    assert "+first_secret()" in diff.text
    assert "+// \N{SYMBOL FOR NULL} \\xa9 and a long comment\n+second_secret()" in diff.text
    assert [(f.path, f.added, f.binary) for f in diff.files[2:]] == [
        ("image.png", 0, True),
        ("nul.js", 2, False),
    ]


def test_a_diff_too_large_to_show_is_refused(repository):
    bench = Bench(repository)
    (bench.files / "huge.txt").write_text("x" * 11_000_000)

    with pytest.raises(DiffTooLarge):
        bench.diff()


def test_the_disposable_git_has_history_and_tags_and_shows_the_change(repository):
    git(repository, "tag", "--annotate", "--message", "One", "v1.0")
    bench = Bench(repository)
    assert git(bench.files, "describe", "--dirty") == "v1.0"

    (bench.files / "new.py").write_text("x = 1\n")
    with bench.workspace.export(bench.workspace.write_tree()) as export:
        assert "+x = 1" in git(export, "diff", "HEAD")


@pytest.mark.parametrize("kind", ["--depth=1", "--bare"])
def test_a_shallow_or_bare_repository_can_be_the_target(repository, tmp_path, kind):
    commit_files(repository, {"second.py": ""})
    git(tmp_path, "clone", kind, f"file://{repository}", "copy")
    shutil.rmtree(repository)
    bench = Bench(tmp_path / "copy")
    (bench.files / "new.py").touch()

    assert bench.changes() == {"new.py": "added"}
    assert git(bench.files, "log", "-1", "--format=%H") == bench.base


def test_a_hung_workers_directory_is_left_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.adapters.workspace.workspace._PATIENCE_SECONDS", 0)
    with exclusive_directory(tmp_path) as first:
        pass
    with file_lock(first.with_suffix(".lock")), exclusive_directory(tmp_path) as second:
        assert second != first


def test_many_new_files_go_into_packs_and_give_the_tree_that_git_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "LEAST_PACKED", 5)
    monkeypatch.setattr(trees, "MOST_PACKED", 20)
    repository = make_repository(tmp_path / "many", {"README": "Many.\n"})
    bench = Bench(repository)
    for root in (repository, bench.files):
        for number in range(36):
            (root / f"file{number}").write_text(f"content {number}\r\n")
        # Git packs none of these three, and they come before and after those that it does.
        (root / "empty").touch()
        (root / "byte").write_text("1")
        (root / "link").symlink_to("empty")
    git(repository, "add", "--all")

    assert bench.workspace.write_tree() == git(repository, "write-tree")
    assert len(list(bench.clone.changes.glob("objects/pack/*.pack"))) == 2
    assert len(list(bench.clone.changes.glob("objects/??/*"))) <= 4
    git(bench.clone.changes, "fsck", "--strict")
