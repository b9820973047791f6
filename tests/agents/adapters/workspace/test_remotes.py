import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.adapters.workspace.forge_hosts import forge_hosts, host_of, web_form
from agents.adapters.workspace.remotes import parse_remote
from agents.faults import Fault

API = parse_remote("https://github.com/acme/api")


@pytest.mark.parametrize(
    "text",
    [
        "HTTPS://GitHub.com/ACME/Api.GIT",
        " https://github.com:443/acme/api.git/ ",
        "https://www.github.com/acme/api?tab=readme#top",
        "https://someone:secret@github.com/acme/api",
        "github.com/acme/api/",
        "git@github.com:acme/api.git",
        "ssh://git@github.com:22/acme/api",
    ],
)
def test_every_form_of_an_address_is_the_same_remote(text):
    assert {parse_remote(text)} == {API}
    assert "secret" not in repr(parse_remote(text))


@pytest.mark.parametrize(
    "text",
    [
        "https://github.com.example/acme/api",
        "https://github.com@other.example/acme/api",
        "https://other.example\\@github.com/acme/api",
        "https://g\N{CYRILLIC SMALL LETTER BYELORUSSIAN-UKRAINIAN I}thub.com/acme/api",
        "https://github.com:8443/acme/api",
        "https://github.com/acme/api-v2",
        "https://github.com/acme/api/../other",
    ],
)
def test_a_look_alike_is_another_remote_or_none(text):
    remote = parse_remote(text)
    assert remote is None or not remote.matches(API)


@pytest.mark.parametrize(
    "text", ["acme/api", "/srv/a.git", "./a/b", "file:///a/b", "ext::sh", "-u@a.example:b", ""]
)
def test_paths_options_and_other_transports_are_no_remotes(text):
    assert parse_remote(text) is None


@given(st.sampled_from(["", "https://", "git@", "ssh://"]), st.text("ab.:/@-#? git1", max_size=20))
def test_a_remotes_own_url_reads_as_that_remote(start, rest):
    if remote := parse_remote(start + rest):
        assert parse_remote(remote.url) == remote
        assert not remote.url.startswith("-")


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("", "https://github.com"),
        ("https://GHE.example/api/v3/", "https://ghe.example"),
        ("https://api.x.ghe.com", "https://x.ghe.com"),
        ("http://127.0.0.1:9", "http://127.0.0.1:9"),
    ],
)
def test_githubs_site_follows_from_its_api(api, web):
    github, _ = forge_hosts({"GITHUB_API_URL": api, "GITHUB_TOKEN": "hidden"})
    assert (github.web_url, github.token) == (web, "hidden")
    assert "hidden" not in repr(github)


def test_a_forge_has_only_its_own_host_port_scheme_and_prefix():
    environment = {"GITLAB_URL": "https://code.example/lab"}
    ssh = parse_remote("ssh://git@code.example:2222/group/sub/name.git")

    assert host_of(ssh, environment).project_path(ssh) == "group/sub/name"
    assert web_form(ssh, environment).url == "https://code.example/lab/group/sub/name.git"
    for elsewhere in ("http://code.example/lab", "code.example:8443/lab", "code.example/labs"):
        assert host_of(parse_remote(f"{elsewhere}/a/b"), environment) is None
    assert host_of(parse_remote("gitlab.com/a/b"), environment) is None


def test_a_faulty_forge_address_is_named_but_not_shown():
    with pytest.raises(Fault, match="GITLAB_URL is not") as fault:
        forge_hosts({"GITLAB_URL": "https://me:hidden@code.example"})
    assert "hidden" not in str(fault.value)
