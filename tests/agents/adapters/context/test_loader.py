import dataclasses
import json
import os

import pytest

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.loader import inspect_repository
from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.map.layout import describe_layout
from agents.adapters.context.python.testing import PYTEST
from agents.faults import Fault


def test_an_empty_folder_is_unknown_in_every_way(inspect):
    fields = dataclasses.asdict(inspect({}))
    assert [name for name, value in fields.items() if value] == ["manifest_digest"]
    assert fields["test_command"] is fields["line_length"] is None


def test_a_missing_folder_is_a_fault(root):
    with pytest.raises(Fault, match="is not a directory"):
        inspect_repository(root / "absent")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pyproject.toml", "[project"),
        ("package.json", "{"),
        ("package.json", "[]"),
        ("package.json", "[" * 100_000),
        ("setup.py", "setup("),
        ("setup.cfg", "[a]\nno value"),
        ("Cargo.toml", "[package"),
        ("pom.xml", "<project>"),
        ("go.mod", "<<<<<<< HEAD"),
    ],
    ids=["toml", "json", "list", "deep", "python", "ini", "cargo", "xml", "go"],
)
def test_a_broken_manifest_is_one_warning(inspect, name, content):
    context = inspect({name: content, "test_a.py": "def test_a(): ..."})
    assert [warning.split()[0] for warning in context.warnings] == [name]
    assert context.test_command == PYTEST


@pytest.mark.parametrize("value", ["1", "true", '"text"', "[1, [2]]", "[{}]", "{}"])
def test_values_of_the_wrong_type_are_passed_over(inspect, value):
    keys = (
        "project.dependencies project.optional-dependencies project.scripts dependency-groups.dev "
        "tool.poetry.group tool.poetry.dev-dependencies tool.ruff tool.pytest tool.uv tool.tox"
    )
    fields = ("scripts", "dependencies", "bin", "main", "packageManager", "prettier")
    context = inspect(
        {
            "pyproject.toml": "".join(f"{key} = {value}\n" for key in keys.split()),
            "package.json": json.dumps(dict.fromkeys(fields, json.loads(value))),
        }
    )
    assert context.package_managers == ["poetry", "npm"]


def test_nothing_outside_the_root_is_read_and_a_fifo_is_not_opened(inspect, root, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/planted.txt").write_text("planted")
    (root / "AGENTS.md").symlink_to(tmp_path / "outside/planted.txt")
    (root / "docs").symlink_to(tmp_path / "outside")
    (root / "CLAUDE.md").symlink_to("CLAUDE.md")
    os.mkfifo(root / "pyproject.toml")
    context = inspect({"requirements.txt": "-r ../outside/planted.txt"})
    assert "planted" not in repr(context)
    assert len(context.warnings) == 3


def test_guides_reach_the_conventions_once_each_within_a_bound(inspect, root):
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    files = {"AGENTS.md": "Use tabs.\n" + "x" * 99_000, "CONTRIBUTING.md": "Add a test."}
    conventions = inspect(files | {".editorconfig": "[*]\nmax_line_length = 90"}).conventions
    assert conventions.count("Use tabs.") == 1
    assert "Add a test." in conventions
    assert "at most 90 characters" in conventions
    assert len(conventions) < 13_000


def test_what_is_ignored_or_installed_is_left_out(inspect, root):
    names = ["src/a.py", "build/b.py", "node_modules/c.js", "env/pyvenv.cfg", "src/x.log"]
    inspect(dict.fromkeys(names, "") | {".gitignore": "build/\n*.log\n!\n"})
    assert sorted(RepositoryFiles(root).paths) == [".gitignore", "src/a.py"]


def test_the_layout_does_not_grow_with_the_repository():
    layout = describe_layout([f"part{n % 80}/file{n}.py" for n in range(2400)])
    assert len(layout.splitlines()) <= 150
    assert "(30 files)" in layout
    assert layout.endswith("… 20 more")


def test_odd_file_names_stay_on_one_line_of_valid_json(inspect):
    context = inspect({"a\nb.py": "", "公共.py": "", ".github/workflows/ci.yml": ""})
    assert describe_layout(["a\nb.py", "公共.py"]).splitlines() == ["a?b.py", "公共.py"]
    assert json.loads(json.dumps(dataclasses.asdict(context)))["ci"] == ["github-actions"]


def test_the_digest_follows_what_setup_reads_and_nothing_else(inspect):
    first = inspect({"requirements.txt": "-r pins.txt", "pins.txt": "a==1", "a.py": ""})
    assert inspect({"a.py": "x = 1", "b.py": ""}).manifest_digest == first.manifest_digest
    changes = [{"pins.txt": "a==2"}, {"web/package.json": "{}"}, {"test_a.py": "import pytest"}]
    digests = {first.manifest_digest, *(inspect(change).manifest_digest for change in changes)}
    assert len(digests) == 4


def test_manifests_of_common_ecosystems_are_recognised():
    manifests = (
        "pyproject.toml dev-requirements.txt requirements/test.in web/package.json yarn.lock "
        "go.mod Cargo.lock pom.xml app/build.gradle.kts Gemfile a.gemspec App.csproj .npmrc"
    )
    others = "README.txt docs/requirements.md src/package.py setup.pyi tsconfig.json"
    assert [path for path in manifests.split() if not is_manifest(path)] == []
    assert [path for path in others.split() if is_manifest(path)] == []


def test_every_ci_service_of_a_repository_is_named(inspect):
    names = [".gitlab-ci.yml", "Jenkinsfile", ".buildkite/pipeline.yml", "docs/.travis.yml"]
    assert inspect(dict.fromkeys(names, "")).ci == ["gitlab-ci", "jenkins", "buildkite"]
