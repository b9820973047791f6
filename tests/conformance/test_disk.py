from dataclasses import replace

import pytest

from agents.adapters.sandbox import Limits, open_sandbox
from tests.conformance.harness import write

FLOOD = "yes | head -c 40000000"


@pytest.fixture
def limited(backend, workspace):
    return open_sandbox(replace(backend, limits=Limits(disk_mb=8)), workspace=workspace, hidden=[])


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize(
    "command",
    [
        f"mkdir -p src/a; {FLOOD} > src/a/big; sleep 60",
        f"{FLOOD} > big",
        f"{FLOOD} > $TMPDIR/big; sleep 60",
        f"exec 3> $HOME/big; rm $HOME/big; {FLOOD} >&3; sleep 60",
        "python -c \"open('sparse', 'w').truncate(1 << 40)\"",
    ],
    ids=["running", "finished", "temporary", "deleted", "sparse"],
)
def test_a_command_that_passes_the_limit_is_ended_and_its_files_go(limited, workspace, command):
    write(workspace, {"src/old": "old"})

    result = limited.run(f"echo small > small; {command}", timeout=30)

    assert (result.wrote_too_much, result.exit_code, result.timed_out) == (True, 137, False)
    assert "disk limit of 8 MB, which SANDBOX_DISK_MB sets" in result.output
    assert names_in(workspace) == ["src", "src/old"]
    assert limited.run("cat src/old", timeout=30).output == "old"


def test_the_limit_is_on_all_that_a_task_adds_to_its_checkout(limited, workspace):
    (workspace / "committed").write_bytes(bytes(20_000_000))

    def is_ended(command):
        return limited.run(command, timeout=30, checkout_bytes=lambda: 20_000_000).wrote_too_much

    add = "head -c 5000000 /dev/zero >"
    assert [is_ended(f"{add} one"), is_ended(f"{add} two")] == [False, True]
    assert [is_ended("rm one"), is_ended(f"{add} two")] == [False, False]
    assert names_in(workspace) == ["committed", "two"]


def test_a_sparse_temporary_file_counts_only_for_the_space_that_it_takes(limited):
    """Databases such as LMDB map one that is far larger than their data."""
    result = limited.run("python -c \"open('$TMPDIR/map', 'w').truncate(1 << 40)\"", timeout=30)

    assert (result.wrote_too_much, result.exit_code) == (False, 0)
