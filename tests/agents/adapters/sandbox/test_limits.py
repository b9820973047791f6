"""Limits under bubblewrap on the kinds of machine that the conformance suite may not be on."""

import pytest

from agents.adapters.sandbox import Limits, Profile, cgroups, open_sandbox
from agents.adapters.sandbox.confinement import limits_in_force
from tests.conformance.harness import Sleeper, eventually, require_backend, worker, write
from tests.support.programs import require


@pytest.fixture
def no_cgroups(monkeypatch, tmp_path):
    monkeypatch.setattr(cgroups, "_parents", dict)
    profile = Profile(require_backend("bubblewrap"), Limits(memory_mb=1024, cpus=1))
    return open_sandbox(profile, workspace=tmp_path, hidden=[])


def test_without_cgroups_memory_and_cores_are_still_limited(no_cgroups):
    result = no_cgroups.run("nproc; python3 -c 'bytearray(2_000_000_000)'", timeout=30)
    assert result.output.startswith("1\n")
    assert "MemoryError" in result.output
    assert "each process (rlimit), 1 CPUs (affinity)" in limits_in_force(no_cgroups.profile.limits)


def test_without_cgroups_node_can_still_reserve_its_address_space(no_cgroups):
    require("node")
    code = "new WebAssembly.Memory({initial: 1}); console.log('ok')"
    assert no_cgroups.run(["node", "-e", code], timeout=30).output == "ok\n"


def test_in_version_2_groups_are_made_where_controllers_are_passed_on(tmp_path):
    files = {"cgroup.procs": "", "cgroup.subtree_control": "memory pids io"}
    write(tmp_path / "app.slice", files)
    write(tmp_path / "app.slice/own", files | {"cgroup.subtree_control": ""})
    found = cgroups.find_parents("0::/app.slice/own\n", tmp_path)
    assert found == dict.fromkeys(["memory", "pids"], tmp_path / "app.slice")


def test_in_version_1_groups_are_children_of_the_servers_own(tmp_path):
    write(tmp_path, {"cpu,cpuacct/own/cgroup.procs": "", "pids/cgroup.procs": ""})
    found = cgroups.find_parents("3:cpu,cpuacct:/own\n2:pids:/\n1:memory:/far\n0::/\n", tmp_path)
    assert found == {"cpu": tmp_path / "cpu,cpuacct/own", "pids": tmp_path / "pids"}


def test_a_worker_killed_before_bwrap_gives_its_go_ahead_leaves_nothing(tmp_path, monkeypatch):
    """The stand-in is a bwrap that has got no further than forking."""
    sleeper = Sleeper()
    write(tmp_path, {"bin/bwrap": f"#!/bin/sh\n{sleeper} & wait\n"})
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    opened = f"open_sandbox('bubblewrap', workspace=Path({str(tmp_path)!r}), hidden=[])"
    with worker(f"{opened}.run('true', timeout=60)") as killed:
        assert eventually(sleeper.count)
    assert eventually(lambda: sleeper.count() == 0)
    for parent in cgroups._parents().values():
        assert eventually(lambda parent=parent: not list(parent.glob(f"*-command-{killed.pid}-*")))
