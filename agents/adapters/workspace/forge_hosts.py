"""The forges that the settings name, and which of them a repository is on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.faults import Fault

_PROBE = "project"


@dataclass(frozen=True)
class ForgeHost:
    kind: Literal["github", "gitlab"]
    web_url: str  # Neither ends in a slash.
    api_url: str  # GitLab's ends in /api/v4.
    token: str = field(repr=False)  # Empty if none is set: then only what is public can be read.

    @property
    def token_setting(self) -> str:
        return f"{self.kind.upper()}_TOKEN"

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
        """The URL for git.

        GitLab redirects to one ending in .git, and our token follows no redirect.
        """
        bare = url.rstrip("/")
        is_redirected = self.kind == "gitlab" and bare.lower().startswith(("http://", "https://"))
        return f"{bare}.git" if is_redirected and not bare.lower().endswith(".git") else url

    def remote(self, project_path: str) -> Remote | None:
        return parse_remote(f"{self.web_url}/{project_path}.git")


def forge_hosts(environment: Mapping[str, str]) -> list[ForgeHost]:
    """The GitHub and GitLab hosts, with or without a token. Raises Fault for a faulty address."""
    github = _address(environment, "GITHUB_API_URL", "https://api.github.com")
    if github == "https://github.com":
        github = "https://api.github.com"
    if github.endswith("/api/v3"):
        github_web = github.removesuffix("/api/v3")
    else:
        github_web = github.replace("://api.", "://", 1)
    gitlab = _address(environment, "GITLAB_URL", "https://gitlab.com").removesuffix("/api/v4")
    return [
        ForgeHost("github", github_web, github, environment.get("GITHUB_TOKEN", "").strip()),
        ForgeHost(
            "gitlab", gitlab, f"{gitlab}/api/v4", environment.get("GITLAB_TOKEN", "").strip()
        ),
    ]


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


def _address(environment: Mapping[str, str], name: str, default: str) -> str:
    text = environment.get(name, "").strip().rstrip("/") or default
    root = parse_remote(f"{text}/{_PROBE}" if "://" in text else f"https://{text}/{_PROBE}")
    if not root or root.scheme == "ssh" or re.search("[@?#]", text):
        raise Fault(f"{name} is not a plain web address: set it to one such as {default}.")
    return root.url.removesuffix(f"/{_PROBE}")
