"""Where a known server's programs come from, and what commands are told of it."""

import functools
import glob
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from agents.adapters.sandbox.availability import SandboxFault
from agents.adapters.sandbox.toolchain import find_toolchain, this_minute
from agents.adapters.servers.declared import Service
from agents.adapters.servers.known import KNOWN


@dataclass(frozen=True)
class Installed:
    folder: str
    version: str


def image_of(service: Service) -> str:
    server = KNOWN[service.name]
    return service.image or f"{server.images[0]}:{service.version or server.default_version}"


def on_host(service: Service) -> Installed:
    """The version that was asked for if the host has it, and otherwise its newest."""
    server = KNOWN[service.name]
    folders = (*find_toolchain().search_path, *server.folders)
    found = _installed(server.programs, folders, this_minute())
    if not found:
        raise SandboxFault(
            f"The repository needs {server.title}, which is not installed on this server: "
            f"run `sudo apt install {server.package}`, or use Docker as the sandbox."
        )
    return max(found, key=lambda each: (is_as_asked(service, each), _numbers(each.version)))


def is_as_asked(service: Service, installed: Installed) -> bool:
    wanted = _numbers(service.version.partition("-")[0])
    return _numbers(installed.version)[: len(wanted)] == wanted


def describe(backend: str, service: Service) -> str:
    """Which server will run. Raises SandboxFault if the host should have it and does not."""
    if service.run:
        return service.name
    if backend == "docker":
        return image_of(service)
    installed, asked = on_host(service), service.image or service.version
    differs = service.image or not is_as_asked(service, installed)
    return f"the host's {service.name} {installed.version}" + (f", not {asked}" if differs else "")


def settings_of(service: Service) -> dict[str, str]:
    """The database's name, its user and their password."""
    settings = dict.fromkeys(("name", "user", "password"), "")
    for setting, (*names, default) in KNOWN[service.name].settings.items():
        settings[setting] = next(filter(None, map(service.variables.get, names)), default)
    return settings


def variables_for_commands(service: Service, port: int) -> dict[str, str]:
    settings = settings_of(service)
    name, user, password = (quote(settings[key], safe="") for key in ("name", "user", "password"))
    login = f"{user}{':' if password else ''}{password}@127.0.0.1:{port}/{name}"
    gives = KNOWN[service.name].gives
    return {key: text.format(port=port, login=login, **settings) for key, text in gives.items()}


@functools.lru_cache(maxsize=16)
def _installed(programs: tuple[str, ...], folders: tuple[str, ...], minute: int) -> list[Installed]:
    found = []
    for folder in (each for pattern in folders for each in glob.glob(pattern)):
        for program in filter(None, (shutil.which(name, path=folder) for name in programs)):
            said = subprocess.run([program, "--version"], capture_output=True, text=True, env={})
            if version := re.search(r"[ =](\d+(?:\.\d+)+)", said.stdout):
                # The other programs lie beside the real file, and may have no link of their own.
                found.append(Installed(str(Path(os.path.realpath(program)).parent), version[1]))
    return found


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
