"""Fetching what a commit only links to: its submodules and its LFS objects."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import ISOLATED, GitFailed, git, git_text
from agents.adapters.workspace.lfs_files import lfs_pointers
from agents.adapters.workspace.origin import Origin, Unavailable
from agents.adapters.workspace.submodules import (
    declared_submodules,
    gitlinks,
    submodule_ref,
    submodule_tree,
)
from agents.adapters.workspace.target import Target
from agents.disk import drafts_folder
from agents.text.cleaning import listing

_MOST_SUBMODULES = 500
_LONGEST_FETCH = 3600
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")


@dataclass
class LinkedParts:
    submodules: list[str] = field(default_factory=list)  # The commits whose files we have.
    missing: list[str] = field(default_factory=list)  # Sentences: what, why, and the fix.


@dataclass(frozen=True)
class _Source:
    address: str  # Relative URLs start here.
    target: Target  # Where its LFS objects are.
    modules: Path | None = None  # Where a checkout's owner has cloned its submodules.


def fetch_linked_parts(clone: PrivateClone, target: Target, commit: str) -> LinkedParts:
    """Fetch all that can be had for an approved commit. What is here already needs no server."""
    parts, seen = LinkedParts(), 0
    if not (gitlinks(clone, commit) or Attributes.committed(clone, commit).has_lfs):
        return parts
    pending = [("", commit, _source_of(target))]
    while pending:
        folder, tree, source = pending.pop(0)
        parts.missing += _fetch_lfs(clone, folder, tree, source.target)
        links = gitlinks(clone, tree)
        declared = declared_submodules(clone, tree) if links else {}
        for path, linked in links.items():
            try:
                if (seen := seen + 1) > _MOST_SUBMODULES:
                    raise Unavailable(f"only {_MOST_SUBMODULES} submodules are fetched")
                if path not in declared:
                    raise Unavailable(".gitmodules gives it no URL: add one")
                inner = _fetch_submodule(clone, source, *declared[path], linked)
            except Unavailable as why:
                parts.missing.append(
                    f"The submodule {folder}{path} is an empty folder, since {why}."
                )
            else:
                parts.submodules.append(linked)
                pending.append((f"{folder}{path}/", submodule_tree(clone, linked), inner))
    return parts


def _source_of(target: Target) -> _Source:
    if not target.origin.is_of_checkout:
        return _Source(target.origin.address, target)
    address = target.origin_url()
    modules = target.path / git_text(target.path, "rev-parse", "--git-path", "modules")
    return _Source(address if ":" in address else str(target.path / address), target, modules)


def resolve_url(base: str, url: str) -> str:
    """A submodule's URL. One that starts with ./ or ../ is relative to its parent's, as in git."""
    if not url.startswith(("./", "../")):
        return url
    root = re.match(r"\w[\w+]*://[^/]*|[^/]*:|", base)
    assert root is not None
    path = base[root.end() :]
    joined = posixpath.normpath(posixpath.join("/", path, url))
    return root[0] + (joined if path.startswith("/") else joined[1:])


def _fetch_submodule(
    clone: PrivateClone, parent: _Source, name: str, url: str, commit: str
) -> _Source:
    address, reach = resolve_url(parent.address, url), parent.target.reach
    own = _cloned_by_owner(parent, name)
    if own and (submodule_tree(clone, commit) or _copy_tree(clone, own, commit)):
        return _Source(address, Target(own, reach=reach), own / "modules")
    try:
        origin = reach(address)
    except Unavailable as refusal:
        if not parent.modules:
            raise
        other_way = "Or run 'git submodule update --init --recursive' in the checkout"
        raise Unavailable(f"{refusal}. {other_way}") from refusal
    if not submodule_tree(clone, commit):
        _fetch_tree(clone, origin, commit)
    if origin.address.startswith("/"):
        return _Source(origin.address, Target(Path(origin.address), reach=reach))
    return _Source(address, Target(clone.changes, origin=origin, reach=reach))


def _cloned_by_owner(parent: _Source, name: str) -> Path | None:
    """A submodule's repository in the checkout's own .git, which is allowed with the checkout."""
    if not parent.modules:
        return None
    place = (parent.modules / name).resolve()
    is_inside = place.is_relative_to(parent.modules.resolve())
    return place if is_inside and (place / "HEAD").is_file() else None


def _fetch_tree(clone: PrivateClone, origin: Origin, commit: str) -> None:
    (clone.directory / "drafts").mkdir(exist_ok=True)
    with drafts_folder(clone.directory / "drafts") as scratch:
        kind = f"--object-format={Target(clone.history).object_format()}"
        git(scratch, "init", "--quiet", "--bare", "--template=", kind, environment=ISOLATED)
        fetch = partial(origin.run, scratch, *_FETCH, timeout=_LONGEST_FETCH)
        try:
            try:
                fetch("--depth=1", origin.address, commit)
            except GitFailed:  # Some servers give out only what a ref names.
                fetch(origin.address, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        except GitFailed as failure:
            cause = f"{origin.address} cannot be read ({failure.detail})"
            raise Unavailable(f"{cause}: {origin.remedy(failure)}") from failure
        if not _copy_tree(clone, scratch, commit):
            raise Unavailable(f"{origin.address} has no commit {commit[:12]}: push it there")


def _copy_tree(clone: PrivateClone, repository: Path, commit: str) -> bool:
    """Copy a commit's files into the history, if the repository has them all."""
    try:
        tree = git_text(repository, "rev-parse", "--verify", f"{commit}^{{tree}}")
        git(
            clone.history,
            *(*_FETCH, repository, tree),
            environment={"GIT_DIR": str(clone.history)},
            config={"protocol.file.allow": "always", "fetch.negotiationAlgorithm": "noop"},
        )
    except GitFailed:
        return False
    clone.keep_in_history(submodule_ref(commit), tree)
    return True


def _fetch_lfs(clone: PrivateClone, folder: str, tree: str, target: Target) -> list[str]:
    pointers = lfs_pointers(Attributes.committed(clone, tree), tree)
    why = "no store has them: push them with 'git lfs push --all origin'"
    try:
        if wanted := {each for each in pointers.values() if not clone.lfs.has(each)}:
            target.lfs.fetch(wanted, clone.lfs, clone.changes, tree)
    except (Unavailable, GitFailed) as refusal:
        why = str(refusal)
    lacking = [folder + path for path, each in pointers.items() if not clone.lfs.has(each)]
    return (
        [f"Git LFS files are only pointers ({listing(lacking)}), since {why}."] if lacking else []
    )
