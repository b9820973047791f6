"""Git's own history, which checkpoints do not restore: where HEAD was, and deleted repositories."""

import glob
import os
import shlex
import shutil

from checkpoints.ddl import hazards
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import Held
from checkpoints.ddl.state import State
from checkpoints.ddl.text import note
from checkpoints.store import Snapshot, Store

PLACES = (".git", "*/.git", "*/*/.git")


def copies_before(
    command: str, cwd: str, state: State, config: Config
) -> tuple[dict[str, str], dict[str, str]]:
    """The details and attachments that keep each git directory that a command names for removal."""
    found = [path for place in PLACES for path in glob.glob(f"{place}/", root_dir=state.root)]
    paths = [os.path.normpath(f"{state.root}/{path}") for path in sorted(found)]
    doomed = hazards.removed(command, cwd, [p for p in paths if os.path.realpath(p) == p])
    if not doomed:
        return {}, {}
    names = [os.path.relpath(path, state.root) for path in doomed]
    if sum(map(_size, doomed)) > config.exclusions.max_large_bytes:
        raise Held(
            f"It would delete the history in {', '.join(names)}, which is too large to copy "
            'first. Ask the user to run it, or to raise "max_large_total_mb" with '
            "`ddl config edit`."
        )
    return {"repositories": "\0".join(names)}, {f"git-{n}": path for n, path in enumerate(doomed)}


def lost_since(snapshot: Snapshot, root: str) -> dict[str, str]:
    """The git directories that it holds a copy of and that are gone, each with its attachment."""
    names = filter(None, snapshot.details.get("repositories", "").split("\0"))
    return {
        path: f"git-{number}"
        for number, path in enumerate(names)
        if not os.path.lexists(f"{root}/{path}/HEAD")
    }


def offer_copies(state: State, store: Store, target: Snapshot) -> None:
    """Write out the repositories deleted since `target`. Moving them back is left to the user."""
    offered = set()
    for snapshot in store.snapshots():
        if snapshot.created < target.created:
            break
        for path, attachment in lost_since(snapshot, state.root).items():
            place = f"{state.root}/{path}"
            if path in offered or not os.path.isdir(os.path.dirname(place)):
                continue
            offered.add(path)
            copy = f"{state.recovered_directory}/{snapshot.id}-{attachment}"
            store.unpack_attached(snapshot.id, attachment, copy)
            for folder in ("objects", "refs"):  # Git needs them, even if they are empty.
                os.makedirs(f"{copy}/{folder}", exist_ok=True)
            note(f"{path} was deleted. To bring it back: {shlex.join(['mv', copy, place])}")


def remove_copies(state: State, kept: set[str]) -> None:
    """A copy that nobody moved back expires with the checkpoint that it came from."""
    for name in glob.glob("*", root_dir=state.recovered_directory):
        if name.partition("-")[0] not in kept:
            shutil.rmtree(f"{state.recovered_directory}/{name}", ignore_errors=True)


def head_lines(then: dict[str, str], now: dict[str, str]) -> list[str]:
    """How HEAD has moved between two readings of it, and how to go back."""
    if "head" not in then or "head" not in now:
        return []
    branch, commit = then["branch"], then["head"][:12]
    if (branch, then["head"]) == (now["branch"], now["head"]):
        return []
    steps = []
    if not branch:
        steps.append(["update-ref", "--no-deref", "HEAD", commit])
    elif branch != now["branch"]:
        steps.append(["symbolic-ref", "HEAD", f"refs/heads/{branch}"])
    if commit:
        steps.append(["reset", "-q", commit])
    else:
        steps += [["update-ref", "-d", "HEAD"], ["read-tree", "--empty"]]
    return [
        f"HEAD was {describe(then)}, and is now {describe(now)}. ddl does not change it.",
        "To take git back too, keeping these files: "
        + " && ".join(shlex.join(["git", *step]) for step in steps),
    ]


def describe(head: dict[str, str]) -> str:
    where = f"on {head['branch']}" if head["branch"] else "detached"
    return f"{where} at {head['head'][:12]}" if head["head"] else f"{where} with no commit"


def _size(directory: str) -> int:
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(directory) for name in names)
    return sum(os.lstat(path).st_size for path in paths)
