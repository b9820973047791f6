import os
import tomllib
from pathlib import Path

import pytest
import yaml

from agents.adapters.gateway.indexes import Indexes
from agents.adapters.sandbox.ecosystems import run_variables, setup_variables
from agents.text.safe_xml import parse_xml

MIRROR = "https://mirror.example"
SEEN_AS = Path("/sandbox/private")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GO", "CARGO_", "BUNDLE_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    return tmp_path / "operator"


@pytest.fixture
def prefix(tmp_path, home):
    return tmp_path / "tools"


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch/home").mkdir(parents=True)
    return tmp_path / "scratch"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def operators_settings(url):
    return {
        ".config/go/env": f"GOPROXY={url}/go\n",
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "ours"\n'
        f'[registries.ours]\nindex = "sparse+{url}/cargo/"\ntoken = "planted"',
        ".m2/settings.xml": "<settings><servers><server><password>planted</password></server>"
        f"</servers><mirrors><mirror><mirrorOf>*</mirrorOf><url>{url}/maven</url></mirror>"
        "</mirrors></settings>",
        ".bundle/config": f'---\nBUNDLE_MIRROR__ALL: "{url}/gem"\nBUNDLE_GEMS__EXAMPLE: "planted"',
    }


def mirrors_in_effect(prefix, variables):
    cargo = tomllib.loads(Path(variables["CARGO_HOME"], "config.toml").read_text())
    maven = parse_xml((prefix / "maven/.m2/settings.xml").read_text())
    return [
        variables["GOPROXY"],
        cargo["source"]["mirror"]["registry"],
        maven.findtext("mirrors/mirror/url"),
        yaml.safe_load(Path(variables["BUNDLE_USER_CONFIG"]).read_text())["BUNDLE_MIRROR__ALL"],
    ]


def everything_given(prefix, variables):
    return "".join(
        [*variables.values(), *(p.read_text() for p in prefix.rglob("*") if p.is_file())]
    )


def test_the_operators_mirrors_reach_setup_without_the_secrets_beside_them(home, prefix):
    write(home, operators_settings(MIRROR))
    variables = setup_variables(prefix, {})
    expected = [f"{MIRROR}/go", f"sparse+{MIRROR}/cargo/", f"{MIRROR}/maven", f"{MIRROR}/gem"]
    assert mirrors_in_effect(prefix, variables) == expected
    assert "planted" not in everything_given(prefix, variables)


def test_a_repositorys_mirrors_come_before_the_operators(home, prefix):
    write(home, operators_settings("https://other.example"))
    url = f"{MIRROR}/a&'b"
    mirrors = dict.fromkeys(("go", "cargo", "maven", "gem"), url)
    variables = setup_variables(prefix, mirrors, Indexes(known=url))
    assert mirrors_in_effect(prefix, variables) == [url, f"sparse+{url}/", url, url]
    assert "a&\\'b" in (prefix / "gradle/init.d/mirror.gradle").read_text()


@pytest.mark.parametrize("url", ["https://me:planted@mirror.example", f"{MIRROR}?key=planted"])
def test_a_mirrors_credential_is_left_out(home, prefix, url):
    write(home, operators_settings(url))
    assert "planted" not in everything_given(prefix, setup_variables(prefix, {}))


@pytest.mark.parametrize("text", ["<[", "source = 1", ""])
def test_broken_settings_of_the_operator_mean_no_mirror(home, prefix, text):
    write(home, dict.fromkeys(operators_settings(""), text))
    assert "GOPROXY" not in setup_variables(prefix, {})
    assert not (prefix / "cargo").exists()


def test_later_commands_read_the_cache_from_a_home_that_they_can_lock(prefix, scratch):
    setup_variables(prefix, {"maven": MIRROR})
    places = {
        "cargo/registry/a.crate": ".cargo/registry/a.crate",
        "go-build/0a/entry-d": "go-build/0a/entry-d",
        "maven/.m2/repository/a.jar": ".m2/repository/a.jar",
        "gradle/wrapper/dists/g/hash/g/bin": ".gradle/wrapper/dists/g/hash/g/bin",
    }
    locks = [
        "cargo/.package-cache",
        "gradle/wrapper/dists/g/hash/g.zip.lck",
        "gradle/caches/a.lock",
    ]
    write(prefix, {name: name for name in (*places, *locks)})
    variables = run_variables(prefix, scratch, SEEN_AS)

    home = scratch / "home"
    assert {name: (home / place).read_text() for name, place in places.items()} == {
        name: name for name in places
    }
    for lock in (home / f".{name}" for name in locks):
        assert not lock.exists()
        assert lock.resolve().is_relative_to(scratch)
    settings = parse_xml((home / ".m2/settings.xml").read_text())
    assert (settings.findtext("offline"), settings.findtext(".//url")) == ("true", MIRROR)
    assert variables["MVNW_REPOURL"] == MIRROR
    assert variables["MAVEN_OPTS"] == f"-Duser.home={SEEN_AS}/home"
    assert variables["GRADLE_RO_DEP_CACHE"] == str(prefix / "gradle/caches")


def test_a_link_that_setup_left_is_not_followed_on_the_host(prefix, scratch, home):
    write(home, {"wrapper/private": "", "private": ""})
    prefix.mkdir()
    (prefix / "go-build").symlink_to(home)
    (home / "caches").mkdir()
    (prefix / "gradle").symlink_to(home)
    run_variables(prefix, scratch, SEEN_AS)
    assert list(scratch.rglob("private")) == []


def test_a_repository_in_another_language_gets_nothing_in_its_home(prefix, scratch):
    setup_variables(prefix, {})
    run_variables(prefix, scratch, SEEN_AS)
    assert list((scratch / "home").iterdir()) == []
