import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agents.adapters.sandbox import load_dependencies, open_sandbox
from agents.faults import Cancelled
from tests.conformance.harness import Sleeper, eventually, install, worker, write
from tests.support.programs import require

REAL_PYTHON = os.path.realpath(sys.executable)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def run(backend, workspace, dependencies, command, **options):
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[], dependencies=dependencies)
    return sandbox.run(command, timeout=60, **options)


def test_setup_runs_once_and_lists_what_it_created(backend, cache):
    command = "mkdir -p out/deep src/__pycache__; touch out/deep/a src/version; echo done"
    dependencies, result = install(backend, cache, command, {"src/code": ""})
    assert (dependencies.paths, result.output) == (["out", "src/version"], "done\n")
    assert install(backend, cache, "exit 1") == (dependencies, None)
    assert load_dependencies(cache, "key") == dependencies
    assert load_dependencies(cache, "other") is None


def test_a_failed_setup_is_reported_and_not_cached(backend, cache):
    dependencies, result = install(backend, cache, "touch half; echo broken; exit 3")
    assert (dependencies, result.exit_code, result.output) == (None, 3, "broken\n")
    assert install(backend, cache, "touch whole")[0].paths == ["whole"]


def test_a_setup_that_runs_out_of_time_is_not_cached(backend, cache):
    dependencies, result = install(backend, cache, str(Sleeper()), timeout=0.2)
    assert (dependencies, result.timed_out) == (None, True)


def test_two_tasks_at_once_share_one_setup_run(backend, cache):
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda _: install(backend, cache, "sleep 0.2; touch a"), "12"))
    assert [dependencies.paths for dependencies, _ in outcomes] == [["a"], ["a"]]
    assert sum(result is not None for _, result in outcomes) == 1


def test_a_killed_setup_leaves_no_entry_and_no_lock(backend, cache, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    sleeper = Sleeper()
    with worker(
        f"install_dependencies({backend!r}, command='touch half; {sleeper}', key='key',"
        f" cache=Path({str(cache)!r}), export=str, hidden=[], timeout=60)"
    ):
        assert eventually(sleeper.count)
        with pytest.raises(Cancelled):  # Waiting for the lock can be given up.
            install(backend, cache, "true", cancelled=lambda: True)
    assert load_dependencies(cache, "key") is None
    assert install(backend, cache, "touch whole")[0].paths == ["whole"]
    assert eventually(lambda: sleeper.count() == 0)


def test_setup_gets_index_settings_and_no_secret(backend, cache, monkeypatch, tmp_path):
    wheels = write(tmp_path / "wheels", {"a.whl": ""})
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    monkeypatch.setenv("PIP_INDEX_URL", "https://user:planted@index.example/simple")
    monkeypatch.setenv("OPENAI_API_KEY", "planted")
    _, result = install(backend, cache, 'env; ls "$PIP_FIND_LINKS"')
    assert result.output.endswith("a.whl\n")
    assert "planted" not in result.output


def test_mirrors_reach_only_the_setup_run(backend, cache, workspace):
    mirrors = {"pip": "https://pip.example/simple", "npm": "https://npm.example"}
    profile, show = replace(backend, mirrors=mirrors), 'echo "$PIP_INDEX_URL,$NPM_CONFIG_REGISTRY"'
    dependencies, result = install(profile, cache, show)
    assert result.output == "https://pip.example/simple,https://npm.example\n"
    assert run(profile, workspace, dependencies, show).output == ",\n"


def test_created_files_appear_in_each_tree_but_replace_none(backend, cache, workspace, tmp_path):
    dependencies, _ = install(backend, cache, "echo made | tee a src/b", {"src/code": ""})
    write(workspace, {"a": "mine\n"})
    export = write(tmp_path / "export", {"src/code": ""})
    assert run(backend, workspace, dependencies, "cat a src/b").output == "mine\nmade\n"
    result = run(backend, workspace, dependencies, "cat a src/b", directory=export)
    assert result.output == "made\nmade\n"


def test_created_files_are_never_placed_through_a_symlink(backend, cache, workspace, tmp_path):
    dependencies, _ = install(backend, cache, "touch a src/b", {"src/code": ""})
    outside = tmp_path / "outside"
    outside.mkdir()
    (workspace / "src").symlink_to(outside)
    (workspace / "a").symlink_to(outside / "a")
    assert run(backend, workspace, dependencies, "true").exit_code == 0
    assert list(outside.iterdir()) == []


def test_tools_can_write_caches_into_node_modules(backend, cache, workspace):
    dependencies, _ = install(backend, cache, "mkdir -p node_modules/a")
    command = "mkdir -p node_modules/.cache/tool node_modules/.vite && touch node_modules/.vite/x"
    assert run(backend, workspace, dependencies, command).exit_code == 0
    assert list(dependencies.tree.glob("node_modules/*/*")) == []
    assert run(backend, workspace, dependencies, "ls node_modules").output == "a\n"


def test_a_new_setup_replaces_the_packages_of_the_old_one(backend, cache, workspace):
    for key in ("old", "new"):
        setup = f"mkdir node_modules; echo {key} > node_modules/which"
        dependencies, _ = install(backend, cache, setup, key=key)
        assert run(backend, workspace, dependencies, "cat node_modules/which").output == f"{key}\n"


def test_a_machine_with_only_python3_gets_a_python_that_outlives_the_run(
    backend, cache, workspace, tmp_path, monkeypatch
):
    programs = write(tmp_path / "only", {"python3": f'#!/bin/sh\nexec {REAL_PYTHON} "$@"\n'})
    if shutil.which("bwrap"):
        (programs / "bwrap").symlink_to(shutil.which("bwrap"))
    monkeypatch.setenv("PATH", str(programs))
    script = "#!/bin/sh\npython -m venv --without-pip .venv\n"
    dependencies, _ = install(backend, cache, "./prepare", {"prepare": script})
    assert run(backend, workspace, dependencies, ".venv/bin/python -c 'print(1)'").output == "1\n"


def test_node_imports_a_workspace_package_from_the_export(backend, cache, workspace, tmp_path):
    require("npm")
    files = {
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/calc/package.json": '{"name": "calc", "version": "1.0.0"}',
        "packages/calc/index.js": "console.log('committed')",
    }
    dependencies, _ = install(backend, cache, "npm install --offline --no-package-lock", files)
    export = write(tmp_path / "e", files | {"packages/calc/index.js": "console.log('changed')"})
    command = ["node", "-e", "require('calc')"]
    assert run(backend, workspace, dependencies, command, directory=export).output == "changed\n"
