"""A snapshot gives the same tree to approve, whatever its directory held before."""

import filecmp
import os

import pytest

from agents.adapters.workspace.workspace import Workspace
from tests.agents.adapters.workspace.test_trees import Bench
from tests.support import trees
from tests.support.repositories import commit_files


@pytest.fixture
def bench(repository):
    commit_files(repository, {".gitignore": "*.tmp\n", "target/old": "", "target/stays": ""})
    bench = Bench(repository)
    (bench.files / "target/built.tmp").touch()
    return bench


def test_a_file_deleted_in_a_regenerable_folder_stays_deleted_on_another_host(bench, tmp_path):
    (bench.files / "target/old").unlink()
    snapshot = bench.workspace.snapshot()
    (tmp_path / "other").mkdir()
    other = Workspace(tmp_path / "other", bench.clone, base=bench.base, parent=bench.base)
    other.bring_to(snapshot.id)

    assert bench.changes() == {"target/old": "deleted"}
    assert other.write_tree() == bench.workspace.write_tree()


def test_a_rewind_takes_back_a_file_added_there_and_leaves_the_ignored_ones(bench):
    before = bench.workspace.snapshot()
    for name in ("target/new", "target/edited.tmp"):
        (bench.files / name).touch()
    bench.workspace.settle(bench.workspace.snapshot(["target/edited.tmp"]).id)
    bench.workspace.bring_to(before.id)

    assert bench.changes() == {}
    assert (bench.files / "target/built.tmp").exists()
    assert (bench.files / "target/edited.tmp").exists()


def test_a_committed_file_that_was_gone_for_a_while_is_in_the_snapshot(bench):
    (bench.files / ".gitignore").write_text("target\n")
    (bench.files / "target/old").unlink()
    bench.workspace.write_tree()
    (bench.files / "target/old").write_text("Built anew")
    snapshot = bench.workspace.snapshot()
    (bench.files / "target/old").write_text("Cut off")
    bench.workspace.bring_to(snapshot.id)

    assert (bench.files / "target/old").read_text() == "Built anew"


def test_large_files_and_ignored_work_beside_an_environment_reach_another_host(bench, tmp_path):
    for name in ("data.tmp", "model"):
        (bench.files / name).write_text(name)
        os.truncate(bench.files / name, 51 << 20)
    trees.write(bench.files, {"api/pyvenv.cfg": "", "api/.gitignore": "*", "api/main.py": "new"})
    snapshot = bench.workspace.snapshot()
    (tmp_path / "other").mkdir()
    other = Workspace(tmp_path / "other", bench.clone, base=bench.base, parent=bench.base)
    other.bring_to(snapshot.id)

    assert (other.files / "api/main.py").read_text() == "new"
    for name in ("data.tmp", "model"):
        assert filecmp.cmp(bench.files / name, other.files / name, shallow=False)
