import json

import pytest

from agents.adapters.context.python.testing import PYTEST

PYTHON = {"requirements.txt": "fastapi\npytest", "main.py": "", "test_a.py": "def test_a(): ..."}
GO = {"go.mod": "module shop", "a_test.go": ""}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def package(**fields):
    return {"package.json": json.dumps(fields), "index.js": ""}


def test_a_top_with_no_manifest_gathers_the_projects_below(inspect):
    web = package(scripts={"build": "vite build"}, dependencies={"react": "1"})
    context = inspect(inside("backend", PYTHON) | inside("frontend", web))
    assert context.frameworks == ["fastapi", "react"]
    assert context.entry_points == ["backend/main.py", "frontend/index.js"]
    assert context.setup_command == (
        "(cd backend && pip install -r requirements.txt) && "
        "(cd frontend && npm install --no-package-lock)"
    )
    assert context.test_command == f"(cd backend && {PYTEST})"
    assert context.build_command == "(cd frontend && npm run build)"


@pytest.mark.parametrize(("failing", "exit_code"), [("-a", 1), ("none", 0)])
def test_every_project_is_tested_whatever_its_name_or_fate(inspect, run_with, failing, exit_code):
    names = ["-a", "b c", "d'$(echo e)"]
    command = inspect({k: v for name in names for k, v in inside(name, GO).items()}).test_command
    result = run_with(command, go=f'echo "${{PWD##*/}}"; test "${{PWD##*/}}" != {failing}')
    assert (result.stdout.splitlines(), result.returncode) == (names, exit_code)


@pytest.mark.parametrize(
    "folder", ["examples/a", "tests/fixtures", "vendor/a", "third_party/a", "docs", "a/testdata"]
)
def test_examples_fixtures_and_borrowed_code_are_no_projects(inspect, folder):
    context = inspect(PYTHON | inside(folder, GO | package(scripts={"test": "jest"})))
    assert (context.package_managers, context.test_command) == (["pip"], PYTEST)


@pytest.mark.parametrize(
    ("top", "command"),
    [
        (package(workspaces=["libs/*"]), "npm run test --workspaces --if-present"),
        (
            package(workspaces={"packages": ["./libs/*"]}, packageManager="yarn@4.1.0"),
            "yarn workspaces foreach --all --parallel --jobs 2 run test",
        ),
        (
            package(name="top") | {"pnpm-workspace.yaml": "packages:\n  - 'libs/**'"},
            "pnpm --recursive --no-bail --if-present run test",
        ),
        (package(workspaces=["libs/*"], scripts={"test": "turbo test"}), "npm test"),
    ],
    ids=["npm", "yarn", "pnpm", "own script"],
)
def test_a_node_workspace_is_installed_once_and_tested_through_its_manager(inspect, top, command):
    member = package(scripts={"test": "vitest"}, devDependencies={"vitest": "1", "vue": "3"})
    context = inspect(top | inside("libs/a", member))
    assert context.test_command == command
    assert (context.test_frameworks, context.frameworks) == (["vitest"], ["vue"])
    assert "cd " not in context.setup_command


def test_a_workspace_script_is_judged_by_what_its_members_do(inspect):
    top = package(workspaces=["libs/*"], scripts={"lint": "turbo lint"})
    member = package(scripts={"lint": "eslint --fix ."})
    assert inspect(top | inside("libs/a", member)).lint_command is None


def test_a_uv_workspace_is_installed_once_and_each_member_is_tested(inspect):
    member = {"pyproject.toml": '[project]\ndependencies = ["flask"]', "test_a.py": "import pytest"}
    top = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]'}
    context = inspect(top | inside("libs/a", member))
    assert "uv sync --inexact --all-packages" in context.setup_command
    assert context.test_command == f"(cd libs/a && {PYTEST})"
    assert context.frameworks == ["flask"]


def test_a_top_with_only_the_settings_of_tools_leaves_the_tests_to_the_projects(inspect):
    context = inspect({"pyproject.toml": "[tool.ruff]"} | inside("services/api", PYTHON))
    assert context.test_command == f"(cd services/api && {PYTEST})"
    assert context.lint_command == "ruff check --no-fix ."


def test_warnings_and_inputs_give_paths_from_the_top(inspect):
    api = {"requirements.txt": "-r pins.txt", "pins.txt": "", "package.json": "{"}
    context = inspect(inside("api", api))
    assert context.setup_inputs == ["api/pins.txt"]
    assert [warning.split()[0] for warning in context.warnings] == ["api/package.json"]


def test_the_tests_of_borrowed_python_are_not_the_repositorys(inspect):
    files = dict.fromkeys(["vendor/a/test_a.py", "examples/test_b.py"], "import pytest")
    assert inspect(package(name="top") | files).test_command is None
