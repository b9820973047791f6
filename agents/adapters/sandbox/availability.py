"""Which backend can really run commands on this machine."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from agents.adapters.sandbox.identity import sandbox_user, server_is_root
from agents.adapters.sandbox.mounts import SYSTEM
from agents.faults import Fault, Remedy

_CONSENT = "allow plain processes on the settings page."
_FOR_A_SHELL = (*SYSTEM, "/etc/alternatives", "/etc/ld.so.cache")


class SandboxFault(Fault):
    """The sandbox is missing or broken, which says nothing about the command."""


class NoSandbox(SandboxFault):
    """None works here, and an admin may allow plain processes instead."""

    remedy = Remedy.SANDBOX


class NoImage(SandboxFault):
    remedy = Remedy.REPOSITORY


@dataclass(frozen=True)
class Choice:
    backend: str
    why_not_docker: str = ""  # Given only where Docker was the first choice.


def choose_backend(
    setting: str, *, local_allowed: bool, docker_problem: Callable[[], str | None]
) -> Choice:
    """The backend that the SANDBOX setting leads to. Naming `local` is itself consent."""
    if setting == "local":
        return Choice("local")
    if setting == "bubblewrap":
        if problem := bubblewrap_problem():
            raise NoSandbox(f"{problem.rstrip('.')}, or set SANDBOX to auto and {_CONSENT}")
        return Choice("bubblewrap")
    if setting not in ("auto", "docker"):
        raise no_such_backend(setting)
    if not (why_not_docker := docker_problem()):
        return Choice("docker")
    if setting == "docker":
        raise SandboxFault(why_not_docker)
    if not (problem := bubblewrap_problem()):
        return Choice("bubblewrap", why_not_docker)
    if local_allowed:
        return Choice("local", why_not_docker)
    raise NoSandbox(f"{why_not_docker} {problem.rstrip('.')}, or {_CONSENT}")


def no_such_backend(name: str) -> SandboxFault:
    return SandboxFault(f"There is no sandbox named {name!r}: use docker, bubblewrap or local.")


def did_not_start(reason: str) -> SandboxFault:
    return SandboxFault(f"The sandbox did not start ({one_line(reason)}): run `daedalus doctor`.")


def one_line(complaint: str) -> str:
    """Another program's error text on one line, to stand in a sentence of ours."""
    return " ".join(complaint.split())[-300:].rstrip(".") or "no reason given"


def isolation() -> list[str]:
    """The options that every run of bwrap has."""
    options = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    if server_is_root():
        user, group = sandbox_user()
        options += ["--unshare-user", "--uid", str(user), "--gid", str(group)]
    return options


def bubblewrap_problem() -> str | None:
    """Why bubblewrap cannot run here and how to fix that, or None if it ran."""
    if sys.platform != "linux":
        system = "macOS" if sys.platform == "darwin" else sys.platform
        return f"bubblewrap does not exist for {system}: run Daedalus on Linux or in a Linux VM."
    program = shutil.which("bwrap")
    if program is None:
        return (
            "bubblewrap is not installed: run `sudo apt install bubblewrap` "
            "(the package has the same name in dnf and pacman)."
        )
    complaint = try_bubblewrap(program)
    if complaint is None:
        return None
    if any(sign in complaint.lower() for sign in ("namespace", "uid map", "rtm_newaddr")):
        return (
            f"This system refuses the user namespaces that bubblewrap needs ({complaint}): allow "
            "them with an AppArmor profile for bwrap on Ubuntu, or with the sysctls "
            "user.max_user_namespaces and kernel.unprivileged_userns_clone elsewhere. "
            "A container needs the options in docs/deployment.md."
        )
    return (
        f"bubblewrap is installed but does not run ({complaint}): reinstall it, "
        "and if Daedalus is in a container, give that the options in docs/deployment.md."
    )


def shell_mounts() -> list[str]:
    """Not all of /: bwrap fails if any mount below goes meanwhile, as when a container ends."""
    return [option for path in _FOR_A_SHELL for option in ("--ro-bind-try", path, path)]


def try_bubblewrap(program: str, *options: str) -> str | None:
    """Starts an empty sandbox. Returns what went wrong, if anything did."""
    mounts = [*shell_mounts(), "--proc", "/proc", "--dev", "/dev"]
    try:
        trial = subprocess.run(
            [program, *isolation(), *mounts, *options, "/bin/sh", "-c", ":"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env={},
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return getattr(error, "strerror", None) or "it gave no answer"
    if trial.returncode == 0:
        return None
    return one_line(trial.stderr or f"exit code {trial.returncode}")
