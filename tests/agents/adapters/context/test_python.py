import sys

import pytest

from agents.adapters.context.python.testing import PYTEST

PYTEST_STYLE = "def test_add():\n    assert True\n"
UNITTEST_STYLE = "import unittest\n\nclass T(unittest.TestCase):\n    def test_a(self): ...\n"
PACKAGE = '[build-system]\nrequires = []\n[project]\nname = "calc"\n'


def test_a_bare_folder_with_pytest_style_tests_gets_pytest(inspect):
    context = inspect({"calc.py": "", "test_calc.py": PYTEST_STYLE})
    assert (context.languages, context.test_frameworks) == (["python"], ["pytest"])
    assert context.setup_command == "pip install pytest"
    assert (context.test_command, context.lint_command) == (PYTEST, None)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["test_calc.py"], ""),
        (["tests/test_calc.py"], " -s tests"),
        (["tests/__init__.py", "tests/test_calc.py"], ""),
        (["calc_test.py"], " -p '*test*.py'"),
    ],
)
def test_unittest_style_tests_need_no_setup(inspect, names, options):
    context = inspect(dict.fromkeys(names, UNITTEST_STYLE))
    assert context.setup_command is None
    assert context.test_command == "python -m unittest discover" + options


def test_tests_that_one_discovery_would_miss_are_left_to_pytest(inspect):
    context = inspect({"test_a.py": UNITTEST_STYLE, "more/test_b.py": UNITTEST_STYLE})
    assert context.test_command == PYTEST


def test_code_without_tests_has_no_test_command(inspect):
    assert inspect({"calc.py": ""}).test_command is None


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {
                "pyproject.toml": PACKAGE
                + '[project.optional-dependencies]\ndev = ["x"]\ntest = ["pytest"]\ndocs = ["y"]'
            },
            "pip install -e '.[test]'",
        ),
        (
            {
                "pyproject.toml": PACKAGE + "[dependency-groups]\n"
                'base = ["a>=1", {include-group = "dev"}]\n'
                'dev = ["pytest", {include-group = "base"}]'
            },
            "pip install -e . pytest 'a>=1'",
        ),
        (
            {"pyproject.toml": '[project]\nname = "app"\ndependencies = ["flask", "--pre"]'},
            "pip install flask && pip install pytest",
        ),
        (
            {
                "requirements.txt": "flask",
                "requirements-dev.txt": "-r more.txt",
                "more.txt": "pytest",
            },
            "pip install -r requirements.txt && pip install -r requirements-dev.txt",
        ),
        (
            {"requirements.txt": "PyTest==8.0 \\\n  --hash=sha256:00\n".encode("utf-16")},
            "pip install -r requirements.txt",
        ),
        (
            {"setup.py": "E = {'tests': ['pytest']}\nsetup(extras_require=E)\nraise SystemExit"},
            "pip install -e '.[tests]'",
        ),
        (
            {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  pytest\n  py27: mock\n  freezegun"},
            "pip install -e . pytest freezegun",
        ),
        (
            {"pytest.ini": "[pytest]\naddopts = --cov=calc -n auto"},
            "pip install pytest pytest-cov pytest-xdist",
        ),
        (
            {"uv.lock": "", "pyproject.toml": PACKAGE + '[dependency-groups]\ntests = ["pytest"]'},
            "pip install uv && uv sync --inexact --group=tests",
        ),
        (
            {"pyproject.toml": '[tool.poetry.group.test.dependencies]\npytest = "*"'},
            "pip install uv && uv tool run poetry install --with=test",
        ),
    ],
    ids=[
        *("extra", "groups", "application", "files", "utf-16"),
        *("setup.py", "tox", "plugins", "uv", "poetry"),
    ],
)
def test_setup_installs_what_the_tests_need(inspect, files, command):
    assert inspect({"test_calc.py": PYTEST_STYLE, **files}).setup_command == command


def test_a_django_site_uses_its_own_runner_until_it_configures_pytest(inspect):
    site = {"manage.py": "import django", "requirements.txt": "Django", "shop/tests.py": ""}
    context = inspect(site)
    assert (context.frameworks, context.entry_points) == (["django"], ["manage.py"])
    assert context.test_command == "python manage.py test"
    context = inspect({"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = site.settings"})
    assert context.test_command == f"{PYTEST} shop/tests.py"
    assert context.setup_command.endswith("pip install pytest pytest-django")


def test_a_linter_that_is_only_a_dependency_is_not_run(inspect):
    assert inspect({"requirements.txt": "ruff\nflake8"}).lint_command is None


def test_a_configured_linter_is_installed_at_the_projects_version(inspect):
    hooks = "repos:\n- repo: x/ruff-pre-commit\n  rev: v0.5.1\n  hooks:\n  - id: ruff-format\n"
    context = inspect(
        {"a.py": "", "ruff.toml": "line-length = 79", ".pre-commit-config.yaml": hooks}
    )
    assert context.setup_command == "pip install ruff==0.5.1"
    assert context.lint_command == "ruff check --no-fix ."
    assert (context.formatters, context.line_length) == (["ruff"], 79)


def test_manifests_with_bom_and_crlf_read_like_clean_ones(inspect):
    clean = {"pyproject.toml": PACKAGE, "setup.cfg": "[flake8]\nmax-line-length = 120\n"}
    before = inspect(clean)
    after = inspect({name: "\ufeff" + text.replace("\n", "\r\n") for name, text in clean.items()})
    assert after.setup_command == before.setup_command == "pip install -e . && pip install flake8"
    assert (after.lint_command, after.line_length, after.warnings) == ("flake8", 120, [])


def test_a_package_has_no_build_command_because_builders_need_the_network(inspect):
    assert inspect({"pyproject.toml": PACKAGE}).build_command is None


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"runtests.py": "import django"}, "python runtests.py"),
        (
            {
                "tox.ini": "[testenv]\nsetenv =\n  DJANGO_SETTINGS_MODULE = tests.settings\n"
                "commands = coverage run --branch -m django test {posargs:tests} # all"
            },
            "DJANGO_SETTINGS_MODULE=tests.settings python -m django test tests",
        ),
        (
            {"tox.toml": '[env_run_base]\ncommands = [["django-admin", "test", "--settings=t"]]'},
            "python -m django test --settings=t",
        ),
    ],
    ids=["script", "tox.ini", "tox.toml"],
)
def test_a_django_application_is_tested_with_its_own_settings(inspect, files, command):
    context = inspect({"setup.py": "", "tests/test_a.py": UNITTEST_STYLE, **files})
    assert (context.test_command, context.test_frameworks[0]) == (command, "django")
    assert context.setup_command == "pip install -e . && pip install django"


def test_flake8_keeps_the_arguments_that_tox_gives_it(inspect):
    context = inspect({"a.py": "", "tox.ini": "[testenv:lint]\ncommands = flake8 --ignore=E5 a;b"})
    assert context.lint_command == "flake8 --ignore=E5 'a;b'"
    assert context.setup_command == "pip install flake8"


def test_a_file_that_cannot_be_imported_does_not_hide_the_other_tests(inspect, run_with):
    command = inspect({"test_a.py": "import absent", "test_b.py": PYTEST_STYLE}).test_command
    result = run_with(command, python=f'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "{sys.executable}" "$@"')
    assert result.returncode == 1
    assert "1 passed, 1 error" in result.stdout


def test_a_django_site_with_hashed_static_files_collects_them_first(inspect):
    site = {"manage.py": "import django", "site/settings.py": 'S = "ManifestStaticFilesStorage"'}
    command = inspect(site).test_command
    assert command == "python manage.py collectstatic --noinput && python manage.py test"
