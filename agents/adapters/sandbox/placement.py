"""Makes what set-up created available in a workspace or an export."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from agents.adapters.sandbox.dependencies import Dependencies
from agents.adapters.sandbox.virtualenv import is_virtualenv, relocate
from agents.disk import is_directory, is_file, remove_tree

# Names the set-up that a directory of packages came from, so that a later one can take its place.
_ORIGIN = ".daedalus-origin"


def place_dependencies(
    dependencies: Dependencies, tree: Path, seen_as: Path, *, can_mount: bool
) -> dict[str, Path]:
    """Fills the tree's free places. Returns the directories that are left to be mounted."""
    mounts = {}
    origin = os.fsencode(f"{dependencies.root}\n{seen_as}\n")
    for name in dependencies.paths:
        source, place = dependencies.tree / name, tree / name
        if not _make_parents(tree, Path(name)):
            continue
        is_node_modules = source.name == "node_modules" and is_directory(source)
        is_mounted = is_node_modules and can_mount
        # An old mount point stays: removing it would undo the mount in a running container.
        if not (is_mounted and _is_empty(place)) and not _clear(place, origin):
            continue
        if is_mounted:
            place.mkdir(exist_ok=True)
            mounts[name] = source
        elif is_node_modules or is_virtualenv(source):
            place.mkdir()
            (place / _ORIGIN).touch()  # Empty until the end: a copy cut short is made again.
            if is_node_modules:
                _copy_tree(source, place, link=True)
            else:
                relocate(source, place, {dependencies.tree_seen_as: str(seen_as)})
            (place / _ORIGIN).unlink()
            (place / _ORIGIN).write_bytes(origin)
        else:
            copy_entry(source, place, link=False)
    return mounts


def renew_dependencies(old: Dependencies, new: Dependencies, tree: Path) -> None:
    """Replace the copies of what `old` created with `new`'s. An agent's edits to them stay.

    Installed packages are left to `place_dependencies`, and so are places that are still free.
    """

    def renew(name: str) -> None:
        source, place = new.tree / name, tree / name
        is_new = _lies_in(new.tree, name)
        if is_directory(place):
            names = {*_listing(new.tree, name), *_listing(old.tree, name)}
            for child in names:
                with suppress(PermissionError):
                    renew(f"{name}/{child}")
            if names and not (is_new and is_directory(source)) and _is_empty(place):
                place.rmdir()
        elif _lies_in(old.tree, name) and os.path.lexists(place) and old.provided(name, tree):
            place.unlink()
        if is_new and not os.path.lexists(place):
            copy_entry(source, place, link=False)

    for name in new.paths:
        is_packages = Path(name).name == "node_modules" or is_virtualenv(new.tree / name)
        if _lies_in(tree, name) and not is_packages:
            with suppress(PermissionError):
                renew(name)


def _lies_in(root: Path, name: str) -> bool:
    """Whether something is at that path, with no link on the way to it."""
    parents = Path(name).parents[:-1]
    return all(is_directory(root / each) for each in parents) and os.path.lexists(root / name)


def _listing(root: Path, name: str) -> list[str]:
    return os.listdir(root / name) if _lies_in(root, name) and is_directory(root / name) else []


def _make_parents(tree: Path, name: Path) -> bool:
    """Make a path's folders.

    False if a file, or a link that could leave the tree, is in the way.
    """
    for parent in reversed(name.parents[:-1]):
        if not os.path.lexists(tree / parent):
            (tree / parent).mkdir()
        elif not is_directory(tree / parent):
            return False
    return True


def _clear(place: Path, origin: bytes) -> bool:
    """Frees a place that holds only an old mount point or another set-up's packages."""
    if is_directory(place):
        if is_file(place / _ORIGIN):
            with open(place / _ORIGIN, "rb") as file:
                if file.read(len(origin) + 1) != origin:
                    remove_tree(place)
        elif _is_empty(place):
            place.rmdir()
    return not os.path.lexists(place)


def _is_empty(place: Path) -> bool:
    return is_directory(place) and os.access(place, os.R_OK) and not os.listdir(place)


def copy_entry(source: Path, place: Path, *, link: bool) -> None:
    """Copy a file, folder or link. No link is followed, and special files are left out."""
    if source.is_symlink():
        place.symlink_to(os.readlink(source))
    elif is_directory(source):
        place.mkdir()
        _copy_tree(source, place, link=link)
    elif is_file(source) and not (link and _hard_link(source, place)):
        shutil.copyfile(source, place)
        place.chmod(source.stat().st_mode & 0o777)


def _copy_tree(source: Path, place: Path, *, link: bool) -> None:
    for name in os.listdir(source):
        if name != _ORIGIN:
            # Caches are rewritten in place, which a hard link would pass on to every task.
            copy_entry(source / name, place / name, link=link and name != ".cache")


def _hard_link(source: Path, place: Path) -> bool:
    """Try a hard link. Node would resolve a symlink, and look for packages in the cache."""
    try:
        os.link(source, place)
    except OSError:
        return False
    return True
