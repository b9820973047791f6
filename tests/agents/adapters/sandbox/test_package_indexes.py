import os

import pytest

from agents.adapters.gateway.indexes import Indexes
from agents.adapters.sandbox.package_indexes import find_package_indexes, netrc_logins
from tests.conformance.harness import write


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "XDG_", "YARN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def test_configured_indexes_reach_every_installer_and_credentials_none(home, monkeypatch):
    pip = """\ufeff[global]
index_url = https://mirror.example/simple
extra-index-url =
    https://me:planted@private.example/simple
    https://open.example/simple
client-cert = planted.pem
"""
    npm = "registry=https://npm.example/\r\n//npm.example/:_authToken=planted\r\n"
    write(home, {".config/pip/pip.conf": pip, ".npmrc": npm})
    monkeypatch.setenv("HTTPS_PROXY", "me:planted@proxy.example:3128")
    monkeypatch.setenv("PIP_FIND_LINKS", "https://files.example/?token=planted")
    monkeypatch.setenv("UV_INDEX_PRIVATE_PASSWORD", "planted")

    variables = find_package_indexes().variables

    assert variables["PIP_INDEX_URL"] == "https://mirror.example/simple"
    assert variables["UV_DEFAULT_INDEX"] == "https://mirror.example/simple"
    assert variables["PIP_EXTRA_INDEX_URL"].split() == [
        "https://private.example/simple",
        "https://open.example/simple",
    ]
    assert variables["NPM_CONFIG_REGISTRY"] == "https://npm.example/"
    assert not [name for name, value in variables.items() if "planted" in value]


def test_the_environment_outranks_a_file(home, monkeypatch):
    write(home, {".npmrc": "registry=https://file.example/"})
    monkeypatch.setenv("npm_config_registry", "https://variable.example/")
    assert find_package_indexes().variables["NPM_CONFIG_REGISTRY"] == "https://variable.example/"


def test_uvs_own_default_index_is_kept_beside_a_broken_pip_file(home):
    uv = 'native-tls = true\n[[index]]\nurl = "https://uv.example/simple"\ndefault = true\n'
    write(home, {".config/uv/uv.toml": uv, ".config/pip/pip.conf": "no section"})
    variables = find_package_indexes().variables
    assert variables["UV_INDEX_URL"] == "https://uv.example/simple"
    assert variables["UV_NATIVE_TLS"] == "true"


def test_each_kind_of_login_goes_to_the_gateway_for_its_own_index(home, monkeypatch):
    uv = '[[index]]\nname = "our-index"\nurl = "https://uv.example/simple"\n'
    npm = "//a.example/npm/:_auth=bWU6cHc=\n//b.example/:username=me\n//b.example/:_password=cHc=\n"
    netrc = "machine forge.example login me password other\ndefault login me password other"
    write(home, {".config/uv/uv.toml": uv, ".npmrc": npm, ".netrc": netrc})
    monkeypatch.setenv("UV_INDEX_OUR_INDEX_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_INDEX_PASSWORD", "pw")
    monkeypatch.setenv("https_proxy", "http://me:planted@proxy.example:3128")
    indexes = Indexes(netrc_logins())

    settings = find_package_indexes({"npm": "https://open.example/"}, indexes)

    logins = {index.url.host: index.authorization for index in indexes.all if index.is_private}
    assert logins == dict.fromkeys(("uv.example", "a.example", "b.example"), "Basic bWU6cHc=")
    assert settings.proxies["https"] == "http://me:planted@proxy.example:3128"


def test_a_named_certificate_is_made_readable(home):
    write(home, {"company.pem": "", ".npmrc": "cafile=~/company.pem"})
    assert home / "company.pem" in find_package_indexes().files
