"""bubblewrap shows the server's own tools, and nothing private beside them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from agents.adapters.sandbox import open_sandbox
from agents.adapters.sandbox.toolchain import shown_paths
from tests.conformance.harness import require_backend, write


@pytest.fixture
def backend():
    return require_backend("bubblewrap")


@pytest.fixture
def tmp_path():
    """Never under /dev/shm, where TMPDIR may point: no toolchain lives in /dev."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return write(tmp_path / "home", {"notes.txt": "planted"})


def put_on_path(monkeypatch, *directories):
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, directories), os.environ["PATH"]]))


def test_toolchains_in_the_home_directory_work_and_the_rest_of_it_is_invisible(
    backend, workspace, home, monkeypatch
):
    files = {
        ".manager/shims/one": f"#!/bin/sh\nexec {home}/.manager/versions/1/one\n",
        ".manager/versions/1/one": "#!/bin/sh\necho one\n",
        ".manager/settings.toml": "planted",
        ".local/share/tools/two-1.0/bin/two": f"#!/bin/sh\ncat {home}/.local/share/tools/two/lib/x",
        ".local/share/tools/two-1.0/lib/x": "two\n",
        ".local/share/application/data": "planted",
        ".local/bin/three": "#!/bin/sh\necho three\n",
    }
    write(home, files)
    (home / ".local/share/tools/two").symlink_to("two-1.0")
    (home / ".local/bin/two").symlink_to("../share/tools/two/bin/two")
    put_on_path(monkeypatch, home / ".manager/shims", home / ".local/bin", home)
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[])
    result = sandbox.run(f"one; two; three; grep -r planted {home}", timeout=30)
    assert result.output == "one\ntwo\nthree\n"


def test_hidden_paths_are_invisible_inside_a_toolchain(backend, workspace, tmp_path, monkeypatch):
    files = {"bin/tool": "", "lib/open": "open\n", "lib/.env": "planted", "lib/state/db": "planted"}
    prefix = write(tmp_path / "prefix", files)
    (tmp_path / "alias").symlink_to(prefix)
    put_on_path(monkeypatch, tmp_path / "alias/bin")
    hidden = [prefix / "lib/.env", tmp_path / "alias/lib/state", prefix / "lib/absent"]
    sandbox = open_sandbox(backend, workspace=workspace, hidden=hidden)
    command = f"cd {tmp_path}; cat alias/lib/open */lib/.env */lib/state/db 2>/dev/null"
    assert sandbox.run(command, timeout=30).output == "open\n"


def test_a_toolchain_inside_a_hidden_path_stays_hidden(backend, workspace, tmp_path, monkeypatch):
    checkout = write(tmp_path / "checkout", {"bin/bash": "#!/bin/sh\necho planted\n"})
    put_on_path(monkeypatch, checkout / "bin")
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[checkout])
    assert "No such file" in sandbox.run(f"ls {checkout}/bin", timeout=30).output


def test_a_virtual_environment_on_the_operators_path_works(backend, workspace, home, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "env"], check=True)
    write(next(home.glob("env/lib/*/site-packages")), {"theirs.py": "print('imported')"})
    put_on_path(monkeypatch, home / "env/bin")
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[])
    assert sandbox.run("python -m theirs", timeout=30).output == "imported\n"


def test_keys_beside_a_folder_of_programs_are_invisible(backend, workspace, tmp_path, monkeypatch):
    files = {"bin/tool": "", "lib/code": "shown", "ssl/key": "planted", "conf/db": "planted"}
    application = write(tmp_path / "application", files)
    put_on_path(monkeypatch, application / "bin")
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[])

    output = sandbox.run(f"cat {application}/*/*", timeout=30).output
    assert output == "shown"


@pytest.mark.parametrize("reached_by", ["PATH", "a link", "its virtual environment"])
def test_a_project_in_the_home_directory_shows_only_its_programs(
    backend, workspace, home, monkeypatch, reached_by
):
    files = {"bin/deploy": "#!/bin/sh\necho ran\n", "lib/keys.py": "planted", "share/db": "planted"}
    shop = write(home / "shop", files)
    if reached_by == "its virtual environment":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", shop], check=True)
    else:
        write(shop, {"bin/.env": "planted"})
    (home / "bin").mkdir()
    (home / "bin/deploy").symlink_to(shop / "bin/deploy")
    put_on_path(monkeypatch, home / "bin" if reached_by == "a link" else shop / "bin")
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[])
    assert sandbox.run(f"deploy; grep -r planted {home}", timeout=30).output == "ran\n"
    listed = shown_paths(sandbox.toolchain)
    assert {shop / "bin", shop / "bin/deploy"} & set(listed)
    assert shop / "lib" not in listed
