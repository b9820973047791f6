"""Set-up behind the gateway, with real installers. Every server here is the test's own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from uv import find_uv_bin

from agents.adapters.gateway.routes import basic
from agents.adapters.sandbox import forwarder
from tests.conformance.harness import install, write
from tests.support.package_index import SECRET, package_index
from tests.support.programs import require

LOGIN = basic("me", SECRET)
FETCH = {
    "fetch": """#!/usr/bin/env python3
import sys, urllib.request
try:
    print(urllib.request.urlopen(sys.argv[1]).read().decode())
except OSError as error:
    print(error)
"""
}
ISOLATING = [pytest.param("docker", marks=pytest.mark.slow), "bubblewrap"]
EVERYTHING = "env; grep -rs planted0 $HOME $NPM_CONFIG_PREFIX/.. . || true"
EMPTY_UV_LOCK = 'version = 1\nrequires-python = ">=3.8"\n'
PROJECT = '[project]\nname = "shop"\nversion = "1"\ndependencies = [%s]\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An operator who has configured nothing."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "XDG_", "NETRC")):
            monkeypatch.delenv(name)
    if (pyenv := Path.home() / ".pyenv").is_dir():
        monkeypatch.setenv("PYENV_ROOT", str(pyenv))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    return write(tmp_path / "home", {"notes": ""})


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "company.pem"))
    return tmp_path / "company.pem"


def test_the_hosts_loopback_is_refused_with_the_fix_until_an_admin_lists_it(backend, cache):
    with package_index() as server:
        seen, command = [], f"./fetch {server.url}/simple/inhouse/"
        _, result = install(backend, cache, command, FETCH, on_traffic=seen.append)
        assert "403" in result.output
        assert f"an admin can add {server.host} to SETUP_ALLOWED_HOSTS" in result.output
        assert (seen[0].refused, seen[0].contacted) == ({server.host: "the host's loopback"}, {})
        assert server.requests == []

        listed = replace(backend, allowed_hosts=(server.host,))
        _, result = install(listed, cache, command, FETCH, key="listed", on_traffic=seen.append)
        assert ".whl" in result.output
        assert (seen[1].refused, list(seen[1].contacted)) == ({}, [server.host])


def test_a_mirror_cannot_redirect_to_another_port_of_the_host(backend, cache):
    with package_index() as mirror, package_index() as other:
        profile = replace(backend, mirrors={"pip": f"{mirror.url}/simple"})
        _, result = install(profile, cache, f"./fetch {mirror.url}/redirect?{other.url}/", FETCH)
        assert f"The gateway refused {other.host}" in result.output
        assert (len(mirror.requests), other.requests) == (1, [])


def test_a_mirror_on_loopback_serves_a_program_that_asks_no_proxy(backend, cache):
    with package_index() as mirror:
        profile = replace(backend, mirrors={"go": mirror.url})
        _, result = install(profile, cache, "no_proxy='*' ./fetch $GOPROXY/simple/inhouse/", FETCH)
        assert ".whl" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("place", ["url", "path", "netrc"])
def test_pip_and_uv_use_a_private_index_and_never_see_its_login(
    backend, cache, home, certificate, monkeypatch, place
):
    login, root = (None, f"/{SECRET}") if place == "path" else (LOGIN, "")
    with package_index(login, root, certificate) as index:
        url = f"{index.url}/simple"
        if place == "netrc":
            write(home, {".netrc": f"machine 127.0.0.1 login me password {SECRET}\r\n"})
            backend = replace(backend, mirrors={"pip": url})
        else:
            monkeypatch.setenv(
                "PIP_INDEX_URL", url if root else url.replace("//", f"//me:{SECRET}@")
            )
        files = {"pyproject.toml": PROJECT % '"inhouse"', "uv.lock": EMPTY_UV_LOCK}

        def export(tree):
            shutil.copy(find_uv_bin(), write(tree, files) / "uv")

        command = "pip install -v inhouse && pip uninstall -y inhouse && ./uv sync --inexact"
        dependencies, result = install(
            backend, cache, f"{command} && python -m inhouse && ({EVERYTHING})", export=export
        )
    assert "from the index" in result.output
    assert SECRET not in result.output
    lock = dependencies.rewritten_lock_files()["uv.lock"]
    assert 'registry = "https://pypi.org/simple"' in lock
    assert "https://files.pythonhosted.org/packages/py3/i/inhouse/inhouse-1.0" in lock
    assert "127.0.0.1" not in lock


@pytest.mark.slow
@pytest.mark.parametrize("place", ["token", "plain token", "path", "scope"])
def test_npm_uses_a_private_registry_and_never_sees_its_login(
    backend, cache, home, certificate, monkeypatch, place
):
    require("npm")
    login, root = (None, f"/{SECRET}") if place == "path" else (f"Bearer {SECRET}", "")
    name, key = ("@shop/inhouse", "@shop:registry") if place == "scope" else ("inhouse", "registry")
    with package_index(login, root, None if place == "plain token" else certificate) as index:
        monkeypatch.setenv("NPM_TOKEN", SECRET)
        token = f"//{index.host}/npm/:_authToken=${{NPM_TOKEN}}\n" if login else ""
        write(home, {".npmrc": f"{key}={index.url}/npm/\n{token}"})
        files = {
            "package.json": json.dumps({"dependencies": {name: "1"}}),
            "package-lock.json": '{"lockfileVersion": 3, "packages": {}}',
        }
        dependencies, result = install(
            backend, cache, f"npm install --fetch-retries=0 && ({EVERYTHING})", files
        )
        assert result.exit_code == 0, result.output
        assert SECRET not in result.output
        files |= dependencies.rewritten_lock_files()
        assert f"node_modules/{name}" in files["package-lock.json"]
        assert "127.0.0.1" not in files["package-lock.json"]
        if place == "scope":
            assert install(backend, cache, "npm ci", files, key="again")[1].exit_code == 0


@pytest.mark.parametrize("backend", ISOLATING, indirect=True)
@pytest.mark.parametrize("usable", [("forward.pl", "forward.cjs"), ()])
def test_set_up_does_without_python_and_says_if_nothing_can_forward(
    backend, cache, tmp_path, monkeypatch, usable
):
    programs = {name: (forwarder._PROGRAMS / name).read_text() for name in usable}
    monkeypatch.setattr(forwarder, "_PROGRAMS", write(tmp_path / "programs", programs))
    with package_index() as server:
        listed = replace(backend, allowed_hosts=(server.host,))
        _, result = install(listed, cache, f"./fetch {server.url}/simple/inhouse/", FETCH)
    assert (".whl" if usable else "needs python3, perl or node") in result.output


@pytest.mark.parametrize("program", ["forward.py", "forward.pl", "forward.cjs"])
def test_each_forwarder_carries_both_ways_past_a_half_close(tmp_path, program):
    runner = {"py": sys.executable, "pl": "perl", "cjs": "node"}[program.partition(".")[2]]
    require(runner)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [runner, forwarder._PROGRAMS / program, str(port)]
    with (
        forwarder._listen(tmp_path, port) as gateway,
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process,
    ):
        try:
            assert process.stdout.readline() == b"listening\n"
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(b"question")
                client.shutdown(socket.SHUT_WR)
                with gateway.accept()[0] as served, served.makefile("rb") as question:
                    served.sendall(question.read().upper())
                with client.makefile("rb") as answer:
                    assert answer.read() == b"QUESTION"
        finally:
            process.kill()
