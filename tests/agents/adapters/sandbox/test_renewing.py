"""A workspace's copies of what set-up created, once another set-up takes its place."""

import pytest

from agents.adapters.sandbox import Dependencies
from agents.adapters.sandbox.placement import renew_dependencies
from tests.support import trees

OLD = {"made/same": "1", "made/changed": "1", "made/edited": "1", "made/gone/file": "1"}
NEW = {"made/same": "1", "made/changed": "2", "made/edited": "2", "made/added/file": "2"}


@pytest.fixture
def renew(tmp_path):
    trees.write(tmp_path / "old/tree", OLD)
    trees.write(tmp_path / "new/tree", NEW)

    def renew(paths):
        old, new = (Dependencies(tmp_path / name, paths, "") for name in ("old", "new"))
        renew_dependencies(old, new, tmp_path / "work")

    return renew


def texts(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_text() for path in files}


def test_only_what_no_agent_has_touched_is_replaced(renew, tmp_path):
    own = {"made/edited": "mine", "made/own": "mine"}
    trees.write(tmp_path / "work", OLD | own)

    renew(["made"])

    assert texts(tmp_path / "work") == NEW | own
    assert not (tmp_path / "work/made/gone").exists()


@pytest.mark.parametrize("paths", [["made"], ["made/changed"]])
def test_no_link_is_followed_out_of_the_workspace(renew, tmp_path, paths):
    trees.write(tmp_path / "host", OLD)
    (tmp_path / "work").mkdir()
    (tmp_path / "work/made").symlink_to(tmp_path / "host/made")

    renew(paths)

    assert texts(tmp_path / "host") == OLD
