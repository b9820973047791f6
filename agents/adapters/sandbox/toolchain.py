"""The operator's programs: where they are, and what they need in order to run."""

import functools
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

# What an installation keeps beside its bin/. The rest may be secret, as in ~/.cargo.
_BESIDE_BIN = frozenset(
    {"bin", "shims", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"}
    | {"version", "versions", "installs", "plugins", "pyenv.d", "rbenv.d"}  # version managers
)
# Names that hold keys in any other folder, by the name that marks conda, Homebrew, a JDK or Go.
_BESIDE_MARK = {
    "conda-meta": {"ssl"},
    "Cellar": {"opt"},
    "release": {"conf", "jmods"},
    "go.env": {"src", "pkg", "VERSION"},
}
# In the home directory, only a folder that has one of these programs counts as an installation.
_TOOLCHAIN_PROGRAMS = re.compile(
    r"(python|pypy|ruby|perl|php|lua)[\d.]*|node|deno|java|mvn|gradle|kotlinc|scala|sbt|go|rustc"
    r"|gcc|clang|cmake|ghc|erl|elixir|julia|R|swift|dart|protoc|postgres|mysqld|mariadbd"
    r"|brew|conda|pyenv|pyenv-virtualenv|rbenv|nodenv|goenv|asdf"
)
_LIBRARIES = re.compile(r"(python|pypy|perl)[\d.]*|node_modules|ruby|lib.*\.so[\d.]*")
_DISTRIBUTION_BINS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
# These default to a place in HOME, and a command's HOME is not the operator's.
_HOMES = {"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "ASDF_DATA_DIR": ".asdf"}
_IN_RUSTUP = {"settings.toml", "toolchains", "update-hashes", "downloads", "tmp"}
_SELECTORS = ("PYENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME")


@dataclass(frozen=True)
class Toolchain:
    search_path: list[str]
    files: list[Path]
    variables: dict[str, str]
    on_host: bool = True  # Or in an image, where the server cannot look.


def find_toolchain() -> Toolchain:
    settings = tuple(map(os.environ.get, ("PATH", "HOME", *_HOMES, *_SELECTORS)))
    return _find_toolchain(settings, this_minute())


def with_programs(toolchain: Toolchain, programs: Iterable[str]) -> Toolchain:
    """Add the installations of these programs, and put their folders first on the PATH."""
    folders = [str(Path(program).parent) for program in programs]
    if not (new := [each for each in dict.fromkeys(folders) if each not in toolchain.search_path]):
        return toolchain
    files = {file for each in new for file in _installation(Path(each), Path.home(), set())}
    search_path = [*new, *toolchain.search_path]
    return replace(toolchain, search_path=search_path, files=sorted({*toolchain.files, *files}))


def this_minute() -> int:
    """The present minute. In a cache's key, it lets a new tool be found without a restart."""
    return int(time.monotonic() // 60)


@functools.lru_cache(maxsize=4)
def _find_toolchain(settings: tuple[str | None, ...], minute: int) -> Toolchain:
    home = Path.home()
    # A relative entry would let the tree's files stand in for git or the shell.
    entries = [entry for entry in os.environ.get("PATH", "").split(os.pathsep) if entry[:1] == "/"]
    search_path = list(dict.fromkeys([*entries, "/usr/local/bin", "/usr/bin", "/bin"]))

    variables = {name: os.environ[name] for name in _SELECTORS if name in os.environ}
    for name, default in _HOMES.items():
        if os.path.isdir(place := os.environ.get(name) or home / default):
            variables[name] = str(place)

    files: set[Path] = set()
    seen: set[Path] = set()
    for directory in (*map(Path, search_path), fallback_python().parent):
        files.update(_installation(directory, home, seen))
    if rustup := variables.get("RUSTUP_HOME"):
        # One mount is quicker than five, but the folder may be shared with Cargo's credentials.
        is_its_own = {entry.name for entry in _entries(Path(rustup))} <= _IN_RUSTUP
        files.update([Path(rustup)] if is_its_own else (Path(rustup, n) for n in _IN_RUSTUP))
    return Toolchain(search_path, sorted(files), variables)


def shown_paths(toolchain: Toolchain, hidden: Sequence[Path] = ()) -> list[Path]:
    """What commands see beyond the system's own folders, each under its outermost name."""
    files = [path for path in toolchain.files if path.exists() and not path.is_relative_to("/usr")]
    return [path for path in files if not {*path.parents} & {*files, *hidden}]


def fallback_python() -> Path:
    """The Python under Daedalus's own environment, which is known to work."""
    return Path(sys.executable).resolve()


def user_packages() -> dict[str, str]:
    """Lets Python find what `pip install --user` put in the operator's home."""
    base = Path.home() / ".local"
    return {"PYTHONUSERBASE": str(base)} if os.path.isdir(base / "lib") else {}


def _installation(directory: Path, home: Path, seen: set[Path]) -> Iterator[Path]:
    """A directory of programs, their libraries, and the installations that its links lead to."""
    if directory in seen or str(directory) in _DISTRIBUTION_BINS:
        return
    seen.add(directory)
    if not os.path.isdir(directory) or home.resolve().is_relative_to(directory.resolve()):
        return
    prefix = directory.parent
    is_personal = _is_personal(directory, home)
    yield from _programs(directory) if is_personal else [directory]
    if prefix == home / ".local" or (
        _is_at_home(prefix, home) and os.path.isfile(prefix / "pyvenv.cfg")
    ):
        yield from _libraries(prefix)  # An environment may have been made in a project's folder.
    elif directory.name in ("bin", "shims") and not (is_personal or home.is_relative_to(prefix)):
        beside = {entry.name for entry in _entries(prefix)}
        marked = [{mark, *names} for mark, names in _BESIDE_MARK.items() if mark in beside]
        yield from (prefix / name for name in beside & _BESIDE_BIN.union(*marked))
    for entry in _entries(directory):
        if not entry.is_symlink():
            continue
        target = Path(os.path.normpath(directory / os.readlink(entry)))
        if not os.path.isfile(target) or not os.access(target, os.X_OK):
            continue
        yield target
        for program in (target, target.resolve()):
            if "node_modules" in program.parts:
                yield Path(*program.parts[: program.parts.index("node_modules") + 1])
            elif program.parent.name == "bin" and not _is_personal(program.parent, home):
                yield from _installation(program.parent, home, seen)


def _is_at_home(path: Path, home: Path) -> bool:
    return path.resolve().is_relative_to(home.resolve())


def _is_personal(directory: Path, home: Path) -> bool:
    """Whether a folder of programs is in the home directory, and no part of a toolchain."""
    if not _is_at_home(directory, home) or directory.name == "shims":
        return False
    if _is_at_home(directory, home / ".local/share"):  # Where installers put their tools.
        return False
    return not any(_TOOLCHAIN_PROGRAMS.fullmatch(entry.name) for entry in _entries(directory))


def _programs(directory: Path) -> list[Path]:
    """A personal folder's programs, without the notes, keys or folders that lie among them."""
    entries = [Path(entry) for entry in _entries(directory)]
    programs = [path for path in entries if os.path.isfile(path) and os.access(path, os.X_OK)]
    return [directory] if programs == entries else programs


def _libraries(prefix: Path) -> Iterator[Path]:
    """The packages under a prefix that may hold much else, as ~/.local does."""
    if os.path.isfile(prefix / "pyvenv.cfg"):
        yield prefix / "pyvenv.cfg"
    for folder in (prefix / "lib", prefix / "lib64"):
        yield from (Path(entry) for entry in _entries(folder) if _LIBRARIES.fullmatch(entry.name))


def _entries(directory: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(directory))
    except OSError:
        return []
