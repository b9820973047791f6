import json

import pytest

from agents.adapters.context.python.testing import PYTEST


def package(**fields):
    return {"package.json": json.dumps(fields), "index.js": ""}


@pytest.mark.parametrize(
    ("lock", "text", "manager", "setup"),
    [
        ("README.md", "", "npm", "npm install --no-package-lock"),
        ("package-lock.json", "{}", "npm", "npm install --no-save"),
        ("pnpm-lock.yaml", "lockfileVersion: '6.0'", "pnpm", "pnpm@8 && pnpm install"),
        ("yarn.lock", "# yarn lockfile v1", "yarn", "yarn@1 && yarn install"),
        ("yarn.lock", "__metadata:\n  version: 8", "yarn", "cli-dist@4 && yarn install"),
    ],
)
def test_the_lock_file_decides_the_package_manager(inspect, lock, text, manager, setup):
    context = inspect(
        package(scripts={"test": "jest"}, devDependencies={"jest": "1"}) | {lock: text}
    )
    assert (context.package_managers, context.test_frameworks) == ([manager], ["jest"])
    assert setup in context.setup_command
    assert context.test_command == f"{manager} test"


def test_a_pinned_package_manager_gives_only_its_version_to_the_command(inspect):
    context = inspect(package(packageManager="pnpm@9.1.0+sha512.abc; echo"))
    assert context.setup_command.startswith("npm install --global pnpm@9.1.0 && ")


def test_the_placeholder_from_npm_init_is_no_test_command(inspect):
    scripts = {"test": 'echo "Error: no test specified" && exit 1'}
    assert inspect(package(scripts=scripts)).test_command is None
    context = inspect(package(scripts=scripts, devDependencies={"vitest": "1"}))
    assert context.test_command == "npx --no-install vitest run"


def test_nodes_own_runner_needs_neither_manifest_nor_setup(inspect):
    context = inspect({"calc.test.js": "const test = require('node:test')"})
    assert (context.setup_command, context.test_command) == (None, "node --test")


def test_a_lint_script_that_rewrites_files_is_not_used(inspect):
    files = package(scripts={"lint": "eslint --fix ."}, devDependencies={"eslint": "9"})
    assert inspect(files).lint_command is None
    assert inspect({"eslint.config.js": ""}).lint_command == "npx --no-install eslint ."


def test_framework_formatter_build_and_entry_points_are_found(inspect):
    files = package(dependencies={"react": "1"}, scripts={"build": "tsc"}, bin={"x": "./cli.js"})
    context = inspect(
        files
        | {".prettierrc": "printWidth: 110", "cli.js": "", "c.ts": "", "a.ts": "", "b.tsx": ""}
    )
    assert (context.languages, context.frameworks) == (["typescript", "javascript"], ["react"])
    assert (context.formatters, context.line_length) == (["prettier"], 110)
    assert (context.build_command, context.entry_points) == ("npm run build", ["cli.js"])


def test_a_second_ecosystem_joins_the_commands_only_if_it_has_tests(inspect):
    python = {"a.py": "", "test_a.py": "def test_a(): ..."}
    assert inspect(python | package(dependencies={"a": "1"})).setup_command == "pip install pytest"
    context = inspect(package(scripts={"test": "node --test"}))
    assert (
        context.test_command
        == f"(failed=0; {PYTEST} || failed=1; npm test || failed=1; exit $failed)"
    )


@pytest.mark.parametrize(
    "scripts",
    [
        {"lint": "npm run style", "style": "prettier -w ."},
        {"lint": "run-p lint:*", "lint:js": "eslint --fix ."},
        {"lint": "eslint .", "prelint": "npm install"},
    ],
)
def test_a_script_is_judged_with_those_that_it_runs(inspect, scripts):
    assert inspect(package(scripts=scripts)).lint_command is None


def test_a_fixing_script_that_lint_does_not_run_is_no_obstacle(inspect):
    scripts = {"lint": "pnpm lint:js", "lint:js": "eslint .", "lint:fix": "eslint --fix ."}
    assert inspect(package(scripts=scripts)).lint_command == "npm run lint"


@pytest.mark.parametrize("script", ["jest --watchAll", "eslint --fix . && jest", "playwright test"])
def test_a_test_script_that_cannot_work_gives_way_to_the_runner(inspect, script):
    context = inspect(package(scripts={"test": script}, devDependencies={"jest": "1"}))
    assert context.test_command == "npx --no-install jest"


def test_typescript_with_nothing_to_build_has_its_types_checked(inspect):
    context = inspect(package(scripts={"typecheck": "tsc --noEmit"}) | {"bun.lock": ""})
    assert (context.package_managers, context.build_command) == (["bun"], "bun run typecheck")
