"""What set-up creates in the tree is from before the change, and is no part of it."""

import pytest

from agents.adapters.sandbox.stale_builds import is_built_file, why_stale
from agents.disk import remove
from tests.support.repositories import commit_files, remove_python
from tests.support.team import Team, item, run, write


@pytest.fixture
def site(site):
    remove_python(site.repository)
    return site


@pytest.mark.parametrize("build", ["true", "cat *.c > fast.so"])
def test_the_gate_says_that_tests_ran_on_a_build_from_before_the_change(site, build):
    commit_files(site.repository, {"fast.c": "good\n"})
    site.environment["SETUP_COMMAND"] = "cat *.c > fast.so"
    site.environment["TEST_COMMAND"] = f"{build} && grep good fast.so"

    approval = site.gate(site.submit(Team([item("Edit", write("fast.c", "good too\n"))])))

    assert approval.type == "commit"
    told = "The tests ran with fast.so as set-up built it, without the change to fast.c."
    assert (told in str(approval.triggers)) is (build == "true")


@pytest.mark.parametrize(
    ("built", "changed", "is_stale"),
    [
        ("src/a/_speedups.cpython-311-x86_64-linux-gnu.so", "src/a/_speedups.c", True),
        ("src/a/_speedups.so", "src/a/plain.py", False),
        ("api/user_pb2.py", "protos/user.proto", True),
        ("packages/core/dist/index.js", "packages/core/src/index.ts", True),
        ("packages/core/dist/index.js", "packages/core/src/index.test.ts", False),
        ("packages/core/dist/index.js", "packages/web/src/index.ts", False),
        ("target/debug/deps/libserde_derive.so", "src/main.rs", False),
    ],
)
def test_a_built_file_is_stale_once_a_likely_source_changes(built, changed, is_stale):
    assert bool(is_built_file(built) and why_stale([built], [changed])) is is_stale


def test_a_file_that_set_up_writes_differently_each_time_is_never_committed(site):
    site.environment["SETUP_COMMAND"] = "for name in stamp edited; do date +%N > $name; done"
    first, second = item("One", run("touch one")), item("Two", run("echo own >> edited"))
    task = site.submit(Team([first, second]))
    assert site.gate(task).files == ["one"]

    remove(task.repository.dependencies_directory)  # As on another host.

    assert site.gate(site.decide(task)).files == ["edited"]
