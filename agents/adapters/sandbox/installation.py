"""The set-up run: installs a repository's dependencies once, behind the gateway."""

import contextlib
import dataclasses
import fcntl
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from agents.adapters.context.installs import is_lock_file
from agents.adapters.context.manifests import is_manifest
from agents.adapters.gateway.indexes import Indexes
from agents.adapters.gateway.setup import Traffic
from agents.adapters.sandbox import ecosystems
from agents.adapters.sandbox.availability import SandboxFault, one_line
from agents.adapters.sandbox.command import CommandResult
from agents.adapters.sandbox.dependencies import (
    NODE_CACHES,
    Dependencies,
    cache_entry,
    load_dependencies,
    mark_complete,
)
from agents.adapters.sandbox.environment import python_variables
from agents.adapters.sandbox.lock_files import portable_locks, read_texts
from agents.adapters.sandbox.package_indexes import (
    PackageIndexes,
    find_package_indexes,
    netrc_logins,
)
from agents.adapters.sandbox.profile import Profile
from agents.adapters.sandbox.sandbox import Sandbox, SetupGrant, never, open_sandbox
from agents.adapters.sandbox.setup_network import setup_network
from agents.adapters.sandbox.toolchain import fallback_python
from agents.adapters.sandbox.virtualenv import is_virtualenv
from agents.disk import is_directory, remove_tree
from agents.faults import Cancelled

_PYTHON_TOOL = re.compile(r"\b(pip|python|uv|poetry|pdm|pipenv|hatch|tox)[\d.]*\b")
# The operator's choice of Python comes first, but it may lack ensurepip, or the version that
# the repository pins.
_CREATE_VIRTUALENV = """
    for python in python python3 "$1"; do
        "$python" -I -m venv --clear "$VIRTUAL_ENV" && exit
    done
"""
_IMPORT_FROM_TREE = Path(__file__).parent / "programs" / "import_from_tree.py"
_OWN_STEP_SECONDS = 300
_WITHHELD = (
    "The new {} is not taken over, since it names an index that only this server is set to use. "
    "Name that index in the repository's manifest."
)


def install_dependencies(
    profile: Profile | str,
    *,
    command: str,
    cache: Path,
    key: str,
    export: Callable[[Path], None],
    hidden: Sequence[Path],
    timeout: float,
    read_only: Sequence[Path] = (),
    cancelled: Callable[[], bool] = never,
    on_output: Callable[[str], None] | None = None,
    on_traffic: Callable[[Traffic], None] = lambda traffic: None,
) -> tuple[Dependencies | None, CommandResult | None]:
    """Run set-up unless it is cached. Returns the dependencies and the command's result, if any."""
    if cached := load_dependencies(cache, key):
        return cached, None
    root = cache_entry(cache, key)
    with _locked(root, cancelled):
        if cached := load_dependencies(cache, key):
            return cached, None
        gateway = root / "gateway"
        readable = [*read_only, gateway]
        sandbox = open_sandbox(profile, workspace=root / "tree", hidden=hidden, read_only=readable)
        entry = Dependencies(root, [], str(sandbox.backend.tree_seen_as(root / "tree")))
        try:
            remove_tree(root)  # What a killed set-up left.
            entry.tree.mkdir(parents=True)
            entry.tools.mkdir()
            gateway.mkdir(mode=0o700)
            export(entry.tree)
            committed = _list_tree(entry.tree)
            manifests = read_texts(entry.tree, filter(_may_name_an_index, committed))
            locks = {name: text for name, text in manifests.items() if is_lock_file(name)}
            known = "\n".join(manifests.values())

            mirrors, indexes = sandbox.profile.mirrors, Indexes(netrc_logins(), known)
            settings = find_package_indexes(mirrors, indexes)
            others = ecosystems.setup_variables(entry.tools, mirrors, indexes)
            needs_python = _needs_python(command, committed)
            grant = _grant(entry, settings, others, needs_python)
            sandbox = dataclasses.replace(sandbox, setup=grant)
            with setup_network(sandbox, settings, indexes.all, gateway) as network:
                if needs_python:
                    _create_virtualenv(sandbox, entry, command, cancelled)
                result = sandbox.run(
                    [*network.launcher, *sandbox.argv(command)],
                    timeout=timeout,
                    variables=network.variables,
                    cancelled=cancelled,
                    on_output=on_output,
                )
            on_traffic(traffic := network.purpose.traffic)
            result = _with_remarks(dataclasses.replace(result, command=command), traffic.advice())
            if result.exit_code != 0:
                return None, result

            _import_from_tree(sandbox, entry, cancelled)
            remove_tree(gateway)
            rewritten, withheld = portable_locks(
                locks,
                read_texts(entry.tree, locks),
                indexes=[index.shown for index in indexes.all],
                mirrors=settings.mirrors,
                known=known,
            )
            result = _with_remarks(result, map(_WITHHELD.format, withheld))
            entry = dataclasses.replace(entry, paths=sorted(_keep_created(entry.tree, committed)))
            _add_cache_directories(entry)
            mark_complete(entry, rewritten)
            return entry, result
        except OSError as error:
            raise _cache_fault(error) from error
        finally:
            if load_dependencies(cache, key) is None:
                remove_tree(root)


@contextlib.contextmanager
def _locked(root: Path, cancelled: Callable[[], bool]) -> Iterator[None]:
    """Lock a cache entry. The kernel frees the lock when its process dies, so none is stale."""
    try:
        root.parent.mkdir(parents=True, exist_ok=True)
        lock = root.with_name(f".{root.name}.lock").open("w")
    except OSError as error:
        raise _cache_fault(error) from error
    with lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if cancelled():
                    raise Cancelled from None
                time.sleep(0.05)
        yield


def _cache_fault(error: OSError) -> SandboxFault:
    return SandboxFault(
        f"The dependency cache cannot be written ({error}): check its free space and permissions."
    )


def _needs_python(command: str, committed: set[str]) -> bool:
    return bool(_PYTHON_TOOL.search(command)) or any(
        name.endswith((".py", "pyproject.toml", "requirements.txt")) for name in committed
    )


def _grant(
    entry: Dependencies, settings: PackageIndexes, others: Mapping[str, str], needs_python: bool
) -> SetupGrant:
    (entry.tools / "npmrc").write_text(settings.npmrc, "utf-8")
    variables = settings.variables | {
        "NPM_CONFIG_USERCONFIG": str(entry.tools / "npmrc"),
        "NPM_CONFIG_PREFIX": str(entry.tools),
        "UV_PYTHON_INSTALL_DIR": str(entry.tools / "interpreters"),
        "UV_TOOL_DIR": str(entry.tools / "uv"),
        "UV_TOOL_BIN_DIR": str(entry.tools / "bin"),
        "UV_LINK_MODE": "copy",
        "UV_COMPILE_BYTECODE": "1",  # Later runs cannot write it.
    }
    variables |= others
    if needs_python:
        variables |= python_variables(entry.virtualenv)
    else:
        # Should a script call pip after all, it fails, and spares an environment on PATH.
        variables["PIP_PYTHON"] = str(entry.virtualenv)
    search_path = [entry.virtualenv / "bin", entry.tools / "bin"]
    return SetupGrant(entry.tools, search_path, variables, settings.files)


def _create_virtualenv(
    sandbox: Sandbox, entry: Dependencies, command: str, cancelled: Callable[[], bool]
) -> None:
    create = ["/bin/sh", "-c", _CREATE_VIRTUALENV, "sh", str(fallback_python())]
    try:
        _own_step(sandbox, create, "create a virtual environment", cancelled)
    except SandboxFault:
        # One script in a Node or Go repository must not require an image with Python.
        if sandbox.toolchain.on_host or _PYTHON_TOOL.search(command):
            raise
        remove_tree(entry.virtualenv)


def _own_step(
    sandbox: Sandbox, argv: list[str], purpose: str, cancelled: Callable[[], bool]
) -> None:
    result = sandbox.run(argv, timeout=_OWN_STEP_SECONDS, cancelled=cancelled)
    if result.exit_code != 0:
        place = "first on the server's PATH" if sandbox.toolchain.on_host else "in the image"
        raise SandboxFault(
            f"Set-up could not {purpose} ({one_line(result.output)}): "
            f"put a Python 3 that has the venv module {place}."
        )


def _import_from_tree(sandbox: Sandbox, entry: Dependencies, cancelled: Callable[[], bool]) -> None:
    places = [entry.virtualenv] if is_virtualenv(entry.virtualenv) else []
    places += [Path(path.name) for path in entry.tree.iterdir() if is_virtualenv(path)]
    for place in places:
        if any((entry.tree / place).glob("lib/*/site-packages/*.dist-info/direct_url.json")):
            argv = [str(place / "bin" / "python"), "-I", "-B", "-c", _IMPORT_FROM_TREE.read_text()]
            _own_step(sandbox, argv, "link the project into its environment", cancelled)


def _list_tree(tree: Path) -> set[str]:
    names = set()
    for directory, directories, files in os.walk(tree):
        names |= {os.path.relpath(f"{directory}/{name}", tree) for name in directories + files}
        directories[:] = [name for name in directories if name != ".git"]
    return names


def _may_name_an_index(name: str) -> bool:
    return is_manifest(name) or name.endswith((".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml"))


def _with_remarks(result: CommandResult, remarks: Iterable[str]) -> CommandResult:
    if text := "".join(f"[{remark}]\n" for remark in remarks):
        return dataclasses.replace(result, output=f"{result.output.rstrip()}\n{text}".lstrip())
    return result


def _keep_created(tree: Path, committed: set[str], prefix: str = "") -> Iterator[str]:
    """Yield what set-up added, and delete the rest, so that stale code cannot be imported."""
    for path in list((tree / prefix).iterdir()):
        name = prefix + path.name
        if path.name in (".git", "__pycache__") and is_directory(path):
            remove_tree(path)
        elif name not in committed:
            yield name
        elif is_directory(path):
            yield from _keep_created(tree, committed, f"{name}/")
        else:
            path.unlink()


def _add_cache_directories(entry: Dependencies) -> None:
    """Make the mount points for Node's caches now: a read-only mount allows none later."""
    for path in (entry.tree / name for name in entry.paths):
        if path.name == "node_modules" and is_directory(path):
            for name in NODE_CACHES:
                with contextlib.suppress(FileExistsError):
                    (path / name).mkdir()
