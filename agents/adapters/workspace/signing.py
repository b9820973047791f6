"""The SSH key with which git signs approved commits."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.workspace.git import ISOLATED, git, git_text, git_version
from agents.faults import Fault
from agents.text.masking import is_key_itself

_OLDEST_GIT = (2, 34)
_EMAIL = re.compile(r"[^\s<>@]+@[^\s<>@]+\.[^\s<>@]+")
# The key's file alone signs: no agent is asked, and no person for a passphrase.
_UNATTENDED = {"SSH_AUTH_SOCK": "", "SSH_ASKPASS_REQUIRE": "never"}
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Signer:
    key: Path
    public_key: str
    email: str  # The committer's address, by which forges find the key's account. May be empty.

    @property
    def git_environment(self) -> dict[str, str]:
        """What makes `--gpg-sign` use this key."""
        return _UNATTENDED | {
            "GIT_CONFIG_COUNT": "2",
            "GIT_CONFIG_KEY_0": "gpg.format",
            "GIT_CONFIG_VALUE_0": "ssh",
            "GIT_CONFIG_KEY_1": "user.signingKey",
            "GIT_CONFIG_VALUE_1": str(self.key),
        }

    def try_out(self) -> None:
        """Raise Fault unless git can sign. It signs a blank tag, which vouches for no commit."""
        with tempfile.TemporaryDirectory() as name:
            folder, environment = Path(name), ISOLATED | self.git_environment
            git(folder, "init", "--quiet", "--bare", environment=environment)
            blank = git_text(folder, "hash-object", "-w", "--stdin", environment=environment)
            identity = {"user.name": "Trial", "user.email": "trial@daedalus.invalid"}
            tag = ("tag", "--sign", "--message=Trial", "trial", blank)
            git(folder, *tag, environment=environment, config=identity, timeout=_TIMEOUT_SECONDS)


def signing_key(environment: Mapping[str, str]) -> Path | None:
    named = environment.get("COMMIT_SIGNING_KEY", "").strip()
    return Path(os.path.realpath(os.path.expanduser(named))) if named else None


def load_signer(environment: Mapping[str, str]) -> Signer | None:
    """None if no key is set. Raises Fault if one is set that cannot sign."""
    if not (key := signing_key(environment)):
        return None
    if is_key_itself(environment["COMMIT_SIGNING_KEY"]):  # The error must not quote it.
        raise Fault("COMMIT_SIGNING_KEY holds a key: set it to the path of the private key's file.")
    if git_version() < _OLDEST_GIT:
        raise Fault("git is too old to sign with COMMIT_SIGNING_KEY: install 2.34 or later.")
    kind, material, *comment = _public_half(key).split()
    email = environment.get("COMMIT_SIGNING_EMAIL", "").strip()
    if email and not _EMAIL.fullmatch(email):
        raise Fault(f"COMMIT_SIGNING_EMAIL is {email!r}: set it to a plain e-mail address.")
    email = email or next(filter(_EMAIL.fullmatch, comment), "")
    return Signer(key, f"{kind} {material}", email)


def _public_half(key: Path) -> str:
    try:
        with key.open("rb") as file:
            is_private = b"PRIVATE KEY-----" in file.read(100)
    except OSError as error:
        fix = "correct the path, and let the user who runs Daedalus read it"
        raise _unusable(key, f"cannot be read ({error.strerror})", fix) from None
    if not is_private:
        raise _unusable(key, "is no private SSH key", "name the file without .pub")
    try:
        read = subprocess.run(
            ["ssh-keygen", "-y", "-P", "", "-f", key],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except FileNotFoundError:
        raise _unusable(key, "needs ssh-keygen", "install OpenSSH 8.2 or later") from None
    if read.returncode == 0:
        return read.stdout
    if "passphrase" in read.stderr:
        raise _unusable(key, "has a passphrase", "remove it with 'ssh-keygen -p', or use another")
    if "bad permissions" in read.stderr:
        raise _unusable(key, "can be read by others", "run 'chmod 600' on it")
    fix = "copy it again, with Unix line endings and its last line break"
    raise _unusable(key, "is damaged", fix)


def _unusable(key: Path, problem: str, fix: str) -> Fault:
    return Fault(f"No commit can be signed, since COMMIT_SIGNING_KEY ({key}) {problem}: {fix}.")
