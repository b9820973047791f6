"""The last commit of this checkout, built and installed as a stranger would."""

import re
import subprocess
import sys
from email import message_from_bytes
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from tests.support.programs import unavailable
from tests.support.repositories import git, trees_on
from tests.support.server import Server

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")

_PACKAGES = ("agents", "checkpoints", "daedalus_site", "research")
_ASSETS = ("static", "templates")
_LEFT_BY_USE = (".env", "agents/.env", "agents/__pycache__/apps.pyc", "static/.mypy_cache/index")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    if not (UV.exists() and (CHECKOUT / ".git").exists()):
        unavailable("this needs a git checkout, set up by 'make test'")
    folder = tmp_path_factory.mktemp("clone")
    git(CHECKOUT, "clone", "--quiet", CHECKOUT, folder)
    for name in _LEFT_BY_USE:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("stray")
    return folder


@pytest.fixture(scope="module")
def wheel_file(clone, tmp_path_factory):
    return _built(clone, tmp_path_factory.mktemp("wheel"), "--wheel")


@pytest.fixture(scope="module")
def wheel(wheel_file):
    return _files_in(wheel_file)


def _uv(folder, *arguments):
    subprocess.run([UV, "--quiet", *arguments], check=True, cwd=folder)


def _built(clone, into, *options):
    _uv(clone, "build", "--python", sys.executable, "--out-dir", into, *options)
    (file,) = into.glob("daedalus-*-py3-none-any.whl")
    return file


def _files_in(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _without_metadata(wheel):
    return {name: content for name, content in wheel.items() if ".dist-info/" not in name}


def test_the_wheel_holds_the_tracked_product_and_nothing_else(clone, wheel):
    expected = {
        f"daedalus_site/{name}" if name.startswith(_ASSETS) else name: (clone / name).read_bytes()
        for name in git(clone, "ls-files", *_PACKAGES, *_ASSETS).splitlines()
    }

    assert _without_metadata(wheel).keys() == expected.keys()
    assert _without_metadata(wheel) == expected


def test_the_wheel_states_its_licence_and_its_needs(clone, wheel):
    described = {name.partition(".dist-info/")[2]: content for name, content in wheel.items()}
    metadata = message_from_bytes(described["METADATA"])

    assert described["licenses/LICENSE"] == (clone / "LICENSE").read_bytes()
    assert (metadata["License-Expression"], metadata["Requires-Python"]) == ("MIT", ">=3.11")
    assert metadata["Description-Content-Type"] == "text/markdown"
    assert re.findall(rb"^(\w+) =", described["entry_points.txt"], re.M) == [b"daedalus", b"ddl"]


def test_the_source_distribution_builds_the_same_wheel(clone, wheel, tmp_path):
    assert _files_in(_built(clone, tmp_path)) == wheel  # Without --wheel, uv goes by way of it.


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_holds_the_wheels_files_and_runs_away_from_the_checkout(
    source, clone, wheel_file, wheel, model, repository, tmp_path
):
    programs = tmp_path / "environment" / "bin"
    _uv(tmp_path, "venv", "--python", sys.executable, programs.parent)
    options = ("--python", programs / "python", "--constraints", clone / "constraints.txt")
    requirement = wheel_file if source == "wheel" else f"git+{clone.as_uri()}"
    _uv(tmp_path, "pip", "install", *options, requirement)
    installed = next(programs.parent.glob("lib/*/site-packages"))
    for name, content in _without_metadata(wheel).items():
        assert (installed / name).read_bytes() == content

    settings = model.environment() | {"TARGET_REPO_PATH": repository}
    with Server(tmp_path / "elsewhere", settings, program=programs / "daedalus") as server:
        (server.directory / "agents.py").write_text("raise SystemExit('the wrong agents')\n")
        api = server.add_user()
        server.start()
        approvals, status = api.approve_all(api.submit())
        assert trees_on(repository, status["branch"]) == [each["tree"] for each in approvals]
        assert len(approvals) == 2

        with httpx.Client(
            base_url=server.url, follow_redirects=True, timeout=60, trust_env=False
        ) as browser:
            assets = re.findall(r'"(/static/[^"]+)"', browser.get("/").raise_for_status().text)
            assert any(asset.endswith(".css") for asset in assets)
            api_browser = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui.css"
            for asset in (*assets, "/static/admin/css/base.css", api_browser):
                browser.get(asset).raise_for_status()
        assert not (installed / "templates").exists()

        server.ddl(repository, "init")
        server.ddl(repository, "shell", "--", "rm", "calc.py")
        server.ddl(repository, "restore", server.ddl(repository, "log").split()[0])
        assert (repository / "calc.py").exists()
