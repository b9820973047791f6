"""Talking to the server that a repository is on, with the credentials that it is due."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from agents.adapters.workspace.forge_hosts import FORGES, ForgeHost
from agents.adapters.workspace.git import ISOLATED, GitFailed, git_text

# The shell's own printf starts no process, so no command line ever holds the token.
_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$FORGE_USER" "$FORGE_TOKEN"; }; f"""
_NOTHING_OF_OUR_OWN = ISOLATED | {
    "HOME": os.devnull,  # For .netrc.
    "NETRC": os.devnull,
    "GIT_CONFIG_COUNT": "0",
    "GIT_ASKPASS": "",
    "GIT_SSH_COMMAND": f"ssh -F {os.devnull} -o BatchMode=yes -o PreferredAuthentications=none",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh",
}
_TURNED_AWAY = re.compile(r"could not read|Authentication failed|error: 40[13]|not found")
_REDIRECTED = re.compile(r"error: 30\d")


class Unavailable(Exception):
    """A submodule or an LFS server cannot be used. The message is a clause: cause, then fix."""


@dataclass(frozen=True)
class Origin:
    address: str = "origin"  # A URL, or the name that a checkout has for one.
    forge: ForgeHost | None = None  # Where it is, if that is one of ours.
    lends_credentials: bool = True  # Whether the operator's own keys and helpers may be used.

    @property
    def is_of_checkout(self) -> bool:
        return self.address == "origin"

    def run(self, directory: Path, *arguments: str | Path, timeout: float) -> str:
        """Run git against the server. A checkout tries its owner's credentials before a token."""
        has_token = bool(self.forge and self.forge.token)
        if has_token and self.is_of_checkout:
            try:
                return self._run(directory, arguments, timeout, None)
            except GitFailed as failure:
                if not _TURNED_AWAY.search(failure.detail):
                    raise
        return self._run(directory, arguments, timeout, self.forge if has_token else None)

    def branches(self, directory: Path) -> dict[str, str]:
        """The commit at the tip of each of the server's branches."""
        listed = self.run(directory, "ls-remote", "--heads", self.address, timeout=15)
        pairs = (line.partition("\trefs/heads/") for line in listed.splitlines())
        return {branch: commit for commit, _, branch in pairs}

    def remedy(self, failure: GitFailed) -> str:
        if _REDIRECTED.search(failure.detail):
            return "it has moved, and a token follows no redirect, so give it its new URL"
        if self.forge:
            return f"check the URL, and that {self.forge.token_setting} is set and may use it"
        if not self.lends_credentials:
            return "check the URL. If it needs this server's own credentials, an admin must add it"
        return "check the URL, and give the user who runs Daedalus credentials that need no prompt"

    def _run(
        self,
        directory: Path,
        arguments: tuple[str | Path, ...],
        timeout: float,
        forge: ForgeHost | None,
    ) -> str:
        environment = {} if self.lends_credentials else dict(_NOTHING_OF_OUR_OWN)
        environment["GIT_NO_LAZY_FETCH"] = "0"  # A partial clone may need more, to push.
        config = {}
        if not self.is_of_checkout:
            # Or a repository around `directory` would have a say.
            environment["GIT_CEILING_DIRECTORIES"] = str(directory.parent)
            # We keep no record of the server's branches, so a push could send all of history.
            config["push.negotiate"] = "true"
        if forge:
            site = urlsplit(forge.web_url)
            environment |= {"FORGE_USER": FORGES[forge.kind].git_user, "FORGE_TOKEN": forge.token}
            config |= {
                "credential.helper": "",  # Another helper would be told the token, and store it.
                f"credential.{site.scheme}://{site.netloc}.helper": _HELPER,
                "http.followRedirects": "false",
            }
            if self.is_of_checkout:
                config |= _rewrites_of_origin(directory, forge)
        return git_text(
            directory,
            *arguments,
            environment=environment,
            config=config,
            timeout=timeout,
            may_hang=True,
        )


# Gives the way to an address that a repository's files name, or raises Unavailable.
Reach = Callable[[str], Origin]


def reach_nothing(address: str) -> Origin:
    raise Unavailable("no other repository is allowed")


def _rewrites_of_origin(checkout: Path, forge: ForgeHost) -> dict[str, str]:
    """Settings that take git straight to where the forge would redirect it."""
    listed = git_text(checkout, "config", "--get-regexp", r"^remote\.origin\.(push)?url$")
    urls = {line.partition(" ")[2] for line in listed.splitlines()}
    return {
        f"url.{forge.git_url(url)}.insteadOf": url
        for url in urls
        # git would rewrite the other too, since it starts with this one.
        if forge.git_url(url) != url and not any(other.startswith(url) for other in urls - {url})
    }
