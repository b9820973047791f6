"""How a Python project's tests are run."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from agents.adapters.context.files import RepositoryFiles, Table, strings, table
from agents.adapters.context.folders import is_auxiliary, is_vendored
from agents.adapters.context.make import programs_for_checks
from agents.adapters.context.python.declarations import Declarations, names_of
from agents.adapters.context.python.suite import Suite, declared_suite
from agents.adapters.context.python.tox import base_environment, django_settings

# By default, one file that cannot be imported keeps every test from running.
PYTEST = "python -m pytest --continue-on-collection-errors"

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
_PYTEST_COLLECTS = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_PYTEST_STYLE = re.compile(
    r"^((import|from) pytest\b|(async )?def test_|class Test\w*(\(\))?:)", re.MULTILINE
)
# A word in pytest's settings, and the plugin without which pytest refuses or ignores it.
_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"--numprocesses|[\s'\"]-n ?(auto|\d)": "pytest-xdist",
    r"asyncio_mode": "pytest-asyncio",
    r"django_settings_module": "pytest-django",
    r"'timeout'|--timeout": "pytest-timeout",
}
_MOST_TESTS_READ = 200


@dataclass(frozen=True)
class Tests:
    frameworks: list[str]
    command: str | None
    needs: list[str]
    django_script: str | None


def files_with_tests(files: RepositoryFiles) -> list[str]:
    tests = [path for path in files.ending(".py") if "test" in path and _TEST_FILE.search(path)]
    return [path for path in tests if not is_vendored(path) and not path.startswith("examples/")]


def find_tests(files: RepositoryFiles, declared: Declarations) -> Tests:
    suite = declared_suite(files)
    everywhere = files_with_tests(files)
    paths = suite.pytest_paths(files)
    samples = [] if suite.runs else _samples_with_tests(files, everywhere)
    tests = _within(everywhere, paths) if paths else everywhere
    tests = sorted({*tests} - {*_within(tests, samples)})
    sources = [files.text(path, 50_000) for path in tests[:_MOST_TESTS_READ]]
    settings = pytest_settings(files)
    names = names_of(declared.everything())
    script = _django_script(files, suite, is_declared="django" in names)
    tox = base_environment(files)
    others = ["tox"] if tox or "tox" in files.ini("tox.ini") else []

    has_pytest_style = any(_PYTEST_STYLE.search(source) for source in sources)
    wants_pytest = (
        settings is not None
        or bool(suite.pytest_runs)
        or has_pytest_style
        or files.has("conftest.py", "tests/conftest.py")
        or any(name.startswith("pytest") for name in names)
    )
    configured = f"{settings}".lower()
    pytest_knows_django = "pytest-django" in names or "django_settings_module" in configured
    is_plain_django = (
        not (suite.runs or pytest_knows_django or has_pytest_style) and settings is None
    )
    if script and (is_plain_django or (suite.manage_run and not suite.pytest_runs)):
        directory = posixpath.dirname(script)
        usual = ["python", script, "test", *([directory] if directory else [])]
        command = shlex.join(suite.manage_run or usual)
        if _needs_static_manifest(files):
            command = f"python {shlex.quote(script)} collectstatic --noinput && {command}"
        return Tests(["django", *others], command, [] if "django" in names else ["django"], script)
    module = django_settings(tox)
    with_settings = f"DJANGO_SETTINGS_MODULE={module} " if module else ""
    if not (pytest_knows_django or suite.pytest_runs) and (runner := _django_runner(files, suite)):
        needs = [] if "django" in names else ["django"]
        return Tests(["django", *others], with_settings + shlex.join(runner), needs, script)
    if suite.unittest_run and not (suite.pytest_runs or has_pytest_style):
        return Tests(["unittest", *others], shlex.join(suite.unittest_run), [], script)
    if not wants_pytest and not programs_for_checks(files) & {"pytest", "py.test"}:
        if not any("unittest" in source or "TestCase" in source for source in sources):
            return Tests(others, None, [], script)
        if discovery := _unittest_command(files, tests):
            return Tests(["unittest", *others], discovery, [], script)

    needs = ["pytest", *(name for sign, name in _PLUGINS.items() if re.search(sign, configured))]
    words = [*PYTEST.split(), *suite.pytest_selection]
    if "python_files" not in configured and not any(map(_PYTEST_COLLECTS.search, tests)):
        words += tests[:10]  # pytest does not look for a tests.py by itself.
    elif paths and (len(tests) < len(everywhere) or "testpaths" in configured):
        words += paths
    elif "testpaths" not in configured:
        words += [f"--ignore={folder}" for folder in samples]
    return Tests(["pytest", *others], with_settings + shlex.join(words), needs, script)


def tests_left_out(files: RepositoryFiles) -> list[str]:
    """Test files in samples, or outside the paths that the suite or pytest's settings name."""
    everywhere, suite = files_with_tests(files), declared_suite(files)
    settings = pytest_settings(files) or {}
    testpaths = settings.get("testpaths") or table(settings, "ini_options").get("testpaths")
    paths = suite.pytest_paths(files) or [
        posixpath.normpath(path.partition("*")[0]) for path in " ".join(strings(testpaths)).split()
    ]
    reached = _within(everywhere, paths) if paths and "." not in paths else everywhere
    samples = [] if suite.runs else _samples_with_tests(files, everywhere)
    return sorted({*everywhere} - {*reached} | {*_within(everywhere, samples)})


def pytest_settings(files: RepositoryFiles) -> Table | None:
    if files.has("pytest.ini"):
        return table(files.ini("pytest.ini"), "pytest")
    for holder, key in (
        (files.toml("pytest.toml"), "pytest"),
        (table(files.toml("pyproject.toml"), "tool"), "pytest"),
        (files.ini("tox.ini"), "pytest"),
        (files.ini("setup.cfg"), "tool:pytest"),
    ):
        if key in holder:
            return table(holder, key)
    return None


def _samples_with_tests(files: RepositoryFiles, tests: list[str]) -> list[str]:
    """The folders of sample projects, unless theirs are the only tests."""
    scripts = filter(_is_sample, files.named("manage.py"))
    folders = [path for path in map(posixpath.dirname, scripts) if _within(tests, [path])]
    return folders if _within(tests, folders) != tests else []


def _within(paths: list[str], places: list[str]) -> list[str]:
    starts = tuple(f"{place}/" for place in places)
    return [path for path in paths if f"{path}/".startswith(starts)]


def _is_sample(script: str) -> bool:
    is_beside_the_tests = script.startswith(("test/", "tests/"))
    return script.startswith(("example", "demo")) or (
        is_auxiliary(script) and not is_beside_the_tests
    )


def _django_script(files: RepositoryFiles, suite: Suite, *, is_declared: bool) -> str | None:
    if suite.manage_run:
        return suite.manage_run[1]
    scripts = [path for path in files.named("manage.py") if path.count("/") <= 1]
    for path in sorted(scripts, key=len):
        text = files.text(path).lower()
        # Other frameworks use the name too, and then the script imports them.
        is_django = "django" in text or is_declared or "import " not in text
        if is_django and not _is_sample(path):
            return path
    return None


def _needs_static_manifest(files: RepositoryFiles) -> bool:
    """Whether Django's settings use a storage that renders no page before `collectstatic`."""
    storage = re.compile(r"(?m)^[^#\n]*ManifestStaticFilesStorage")
    return any(storage.search(files.text(path)) for path in files.named("settings.py")[:5])


def _django_runner(files: RepositoryFiles, suite: Suite) -> list[str] | None:
    """The command that runs a reusable Django application's tests, which has no manage.py."""
    for words in suite.runs:
        if words[1:3] == ["-m", "django"]:
            return words
    for script in filter(files.has, ("runtests.py", "tests/runtests.py")):
        if "django" in files.text(script):
            return ["python", script]
    return None


def _unittest_command(files: RepositoryFiles, tests: list[str]) -> str | None:
    """The unittest command. None if one discovery would miss some tests, and still pass."""
    words = ["python", "-m", "unittest", "discover"]
    starts = {_discovery_start(files, path) for path in tests}
    if len(starts) > 1:
        return None
    if start := starts.pop():
        words += ["-s", start]
    if not all(posixpath.basename(path).startswith("test") for path in tests):
        words += ["-p", "*test*.py"]
    return shlex.join(words)


def _discovery_start(files: RepositoryFiles, path: str) -> str:
    """The folder from which unittest finds this file. Discovery descends only into packages."""
    directory = posixpath.dirname(path)
    while directory and files.has(f"{directory}/__init__.py"):
        directory = posixpath.dirname(directory)
    return directory
