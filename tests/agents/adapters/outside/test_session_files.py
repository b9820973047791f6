"""A program owns its home, so nothing there may lead the host to a file of its own."""

import os
import subprocess

import pytest

from agents.adapters.outside.programs import PROGRAMS, program_named
from agents.adapters.outside.sessions import session_files
from agents.disk import remove_tree
from tests.support import trees

CLAUDE = PROGRAMS["claude"]
TRANSCRIPT = ".claude/projects/workspace/one.jsonl"


@pytest.fixture
def home(tmp_path):
    trees.write(tmp_path, {f"home/{TRANSCRIPT}": '{"tool_use_id":"a"}\n', "host/keys.jsonl": "k"})
    return tmp_path.resolve() / "home"


def test_only_regular_files_of_the_session_are_kept(home):
    folder, host = (home / TRANSCRIPT).parent, home.with_name("host")
    (folder / "link.jsonl").symlink_to(host / "keys.jsonl")
    (folder / "linked").symlink_to(host)
    (folder / "cache.bin").write_text("")
    os.mkfifo(folder / "pipe.jsonl")

    assert session_files(CLAUDE, home) == {TRANSCRIPT: home / TRANSCRIPT}


@pytest.mark.parametrize("swapped", ["", ".claude", ".claude/projects"])
def test_a_folder_on_the_way_that_is_a_link_is_not_followed(home, swapped):
    (home / swapped).rename(moved := home.with_name("moved"))
    (home / swapped).symlink_to(moved)

    assert session_files(CLAUDE, home) == {}


def test_folders_of_any_depth_keep_no_session_from_being_saved_and_no_home_from_going(home):
    deepest = (home / TRANSCRIPT).with_name("a").joinpath(*"a" * 1200)
    subprocess.run(["mkdir", "-p", deepest], check=True)
    (deepest / "far.jsonl").write_text("")
    try:
        assert session_files(CLAUDE, home) == {TRANSCRIPT: home / TRANSCRIPT}
    finally:
        remove_tree(home)
    assert not home.exists()


def test_files_that_lack_a_result_are_not_yet_a_session(home):
    assert session_files(CLAUDE, home, ["a"])
    assert session_files(CLAUDE, home, ["a", "b"]) is None


def test_no_session_is_kept_that_is_too_large_or_of_an_unknown_program(home):
    assert session_files(program_named("acp:claude"), home) == {}
    os.truncate(home / TRANSCRIPT, 10**9)
    assert session_files(CLAUDE, home) == {}
