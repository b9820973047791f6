"""The forges that the settings name, and which of them a repository is on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.faults import Fault

_PROBE = "project"


@dataclass(frozen=True)
class Forge:
    """What git needs to know of a kind of forge. Its token is in the setting `KIND_TOKEN`."""

    name: str
    git_user: str  # The user name that goes with the token over HTTPS.
    addresses: Callable[[Mapping[str, str]], tuple[str, str]]  # Web and API, from the settings.
    address_setting: str
    needs_git_suffix: bool = False  # It redirects git to the URL that ends in .git.


def _github_addresses(environment: Mapping[str, str]) -> tuple[str, str]:
    api = _address(environment, "GITHUB_API_URL", "https://api.github.com")
    if api == "https://github.com":
        api = "https://api.github.com"
    if api.endswith("/api/v3"):
        return api.removesuffix("/api/v3"), api
    return api.replace("://api.", "://", 1), api


def _gitlab_addresses(environment: Mapping[str, str]) -> tuple[str, str]:
    web = _address(environment, "GITLAB_URL", "https://gitlab.com").removesuffix("/api/v4")
    return web, f"{web}/api/v4"


# Each key is also a package in agents/features/forges/clients, which calls that forge's API.
FORGES = {
    "github": Forge("GitHub", "x-access-token", _github_addresses, "GITHUB_API_URL"),
    "gitlab": Forge("GitLab", "oauth2", _gitlab_addresses, "GITLAB_URL", needs_git_suffix=True),
}


@dataclass(frozen=True)
class ForgeHost:
    kind: str  # Its key in FORGES.
    web_url: str  # Neither ends in a slash.
    api_url: str  # GitLab's ends in /api/v4.
    token: str = field(repr=False)  # Empty if none is set: then only what is public can be read.

    @property
    def token_setting(self) -> str:
        return token_setting(self.kind)

    def project_path(self, remote: Remote) -> str:
        """The project's path in the forge's API. Empty if the remote is not on this forge."""
        root = self.remote(_PROBE)
        assert root
        if remote.scheme == "ssh":
            return remote.path if remote.hostname == root.hostname else ""
        prefix = root.folded_path.removesuffix(_PROBE)
        is_here = remote.host == root.host and remote.folded_path.startswith(prefix)
        return remote.path[len(prefix) :] if is_here else ""

    def git_url(self, url: str) -> str:
        """The URL at which git meets no redirect, since our token follows none."""
        bare = url.rstrip("/")
        is_web = bare.lower().startswith(("http://", "https://"))
        is_redirected = is_web and FORGES[self.kind].needs_git_suffix
        return f"{bare}.git" if is_redirected and not bare.lower().endswith(".git") else url

    def remote(self, project_path: str) -> Remote | None:
        return parse_remote(f"{self.web_url}/{project_path}.git")


def forge_hosts(environment: Mapping[str, str]) -> list[ForgeHost]:
    """Each forge's host, with or without a token. Raises Fault for a faulty address."""
    return [
        ForgeHost(kind, *forge.addresses(environment), _token(kind, environment))
        for kind, forge in FORGES.items()
    ]


def with_saved(environment: Mapping[str, str], saved: Mapping[str, str]) -> dict[str, str]:
    """The environment under the settings saved in the browser.

    A forge's secrets count only with the address beside which they were given, so changing the
    address in one place never sends the other place's token there.
    """
    merged = {**environment, **saved}
    for kind, forge in FORGES.items():
        if forge.address_setting not in saved:
            source = environment
        elif not is_same_address(kind, environment, saved):
            source = saved
        else:
            continue
        for name in [name for name in merged if _is_secret_of(kind, name)]:
            merged[name] = source.get(name, "")
    return merged


def is_same_address(kind: str, one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    try:
        return FORGES[kind].addresses(one) == FORGES[kind].addresses(other)
    except Fault:
        return False


def has_any_token(environment: Mapping[str, str]) -> bool:
    return any(_token(kind, environment) for kind in FORGES)


def host_of(remote: Remote, environment: Mapping[str, str]) -> ForgeHost | None:
    """The forge with the remote's host, port and scheme. For SSH, the host alone decides."""
    hosts = [
        host
        for host in forge_hosts(environment)
        if host.project_path(remote)
        and (remote.scheme == "ssh" or host.web_url.startswith(f"{remote.scheme}://"))
    ]
    return max(hosts, key=lambda host: (bool(host.token), len(host.web_url)), default=None)


def web_form(remote: Remote, environment: Mapping[str, str]) -> Remote:
    """The remote's web address on its forge. A remote on no known forge is returned as it is."""
    for host in filter(None, [host_of(remote, environment), *forge_hosts(environment)]):
        if path := host.project_path(remote):
            return host.remote(path) or remote
    return remote


def token_setting(kind: str) -> str:
    return f"{kind.upper()}_TOKEN"


def _is_secret_of(kind: str, name: str) -> bool:
    return name == token_setting(kind) or name.startswith(f"{kind.upper()}_WEBHOOK_")


def _token(kind: str, environment: Mapping[str, str]) -> str:
    return environment.get(token_setting(kind), "").strip()


def _address(environment: Mapping[str, str], name: str, default: str) -> str:
    text = environment.get(name, "").strip().rstrip("/") or default
    root = parse_remote(f"{text}/{_PROBE}" if "://" in text else f"https://{text}/{_PROBE}")
    if not root or root.scheme == "ssh" or re.search("[@?#]", text):
        raise Fault(f"{name} is not a plain web address: set it to one such as {default}.")
    return root.url.removesuffix(f"/{_PROBE}")
