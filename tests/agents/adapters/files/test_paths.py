import os
import threading
from contextlib import suppress

import pytest

from agents.adapters.files.problem import FileProblem

OPERATIONS = {
    "read": lambda files, path: files.read(path),
    "list": lambda files, path: files.list(path),
    "edit": lambda files, path: files.edit(path, "secret", "changed"),
    "write": lambda files, path: files.write(path, "changed"),
    "delete": lambda files, path: files.delete(path),
}


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("secret")
    yield tmp_path / "outside"
    assert {file.name: file.read_text() for file in (tmp_path / "outside").iterdir()} == {
        "key": "secret"
    }


@pytest.mark.parametrize(
    "path", ["a/b", "./a//b", "a/c/../b", "/sandbox/workspace/a/b", "{root}/a/b"]
)
def test_a_path_is_made_relative_to_the_root(files, root, path):
    assert files.relative(path.format(root=root)) == "a/b"


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    "path",
    [
        "../outside/key",
        "{outside}/key",
        "{root}/../outside/key",
        "{root}-other/key",
        "absolute/key",
        "relative/key",
        "loop/key",
        ".git/config",
        "sub/.GIT/config",
        "alias/config",
        "a\x00b",
        "a\ud800",
        "",
        "n" * 300,
    ],
    ids=lambda path: ascii(path[:24]),
)
def test_nothing_outside_the_root_or_inside_git_is_reached(
    files, root, put, outside, operation, path
):
    if (operation, path) == ("list", ""):
        path = "/"
    config = put(".git/config", "secret")
    (root / "absolute").symlink_to(outside)
    (root / "relative").symlink_to("../outside")
    (root / "loop").symlink_to("loop")
    (root / "alias").symlink_to(".git")
    with pytest.raises(FileProblem):
        OPERATIONS[operation](files, path.format(root=root, outside=outside))
    assert config.read_text() == "secret"


def test_a_link_to_an_outside_file_can_only_be_deleted(files, root, outside):
    (root / "link").symlink_to(outside / "key")
    for operation in ("read", "edit", "write"):
        with pytest.raises(FileProblem, match="outside the workspace"):
            OPERATIONS[operation](files, "link")
    assert "No matches" in files.search("secret")
    files.delete("link")
    assert list(root.iterdir()) == []


@pytest.mark.parametrize(
    "target", ["../real/a.txt", "/sandbox/workspace/real/a.txt", "../folder/a.txt"]
)
def test_a_link_that_stays_inside_is_followed_and_kept(files, root, put, target):
    real = put("real/a.txt", "old\n")
    (root / "folder").symlink_to("real/")
    (root / "links").mkdir()
    (root / "links/a").symlink_to(target)
    files.edit("links/a", "old", "new")
    assert real.read_text() == "new\n"
    assert (root / "links/a").is_symlink()
    assert files.list("folder") == "real/a.txt"


def test_writing_leaves_other_hard_links_alone(files, root, outside):
    os.link(outside / "key", root / "key")
    files.write("key", "changed")
    assert (root / "key").read_text() == "changed"


def test_a_fifo_never_blocks(files, root):
    os.mkfifo(root / "pipe")
    os.mkfifo(root / ".gitignore")
    for operation in ("read", "edit", "write"):
        with pytest.raises(FileProblem, match="not a regular file"):
            OPERATIONS[operation](files, "pipe")
    assert "No matches" in files.search("x")


def test_a_folder_swapped_for_a_link_in_mid_call_leaks_nothing(files, root, put, outside):
    put("real/key", "harmless")
    (root / "link").symlink_to(outside)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                os.rename(root / name, root / "swapped")
                os.rename(root / "swapped", root / name)

    swapper = threading.Thread(target=swap)
    swapper.start()
    seen = []
    try:
        for _ in range(500):
            seen.append(files.search("secret"))
            with suppress(FileProblem):
                seen.append(files.read("swapped/key"))
            with suppress(FileProblem):
                files.edit("swapped/key", "secret", "changed")
    finally:
        done.set()
        swapper.join()
    assert "secret" not in "".join(seen)


def test_no_descriptor_is_left_open(files, put):
    put("a/b/c.txt", "x\nx\n")
    before = len(os.listdir("/dev/fd"))
    files.search("x", max_hits=1)
    files.list("a")
    for path in ("a/b/c.txt", "a/b/missing/d", "a/b"):
        with pytest.raises(FileProblem):
            files.edit(path, "x", "y")
    assert len(os.listdir("/dev/fd")) <= before


def test_delete_takes_a_file_or_an_empty_folder_and_no_more(files, root, put):
    put("a/b.txt")
    for path, words in (("a", "not empty"), (".", "itself"), ("a/c.txt", "does not exist")):
        with pytest.raises(FileProblem, match=words):
            files.delete(path)
    assert files.delete("a/b.txt") == "Deleted a/b.txt."
    files.delete("a")
    assert list(root.iterdir()) == []
