"""Moving LFS objects to and from a server, with git-lfs.

git-lfs runs in an empty repository of ours, so it reads no `.lfsconfig` and installs no hook.
"""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.workspace.git import ISOLATED, GitFailed, git, git_text
from agents.adapters.workspace.lfs_store import LfsStore, Pointer, pointers_added
from agents.adapters.workspace.origin import Origin, Reach, Unavailable
from agents.adapters.workspace.remotes import parse_remote
from agents.disk import drafts_folder

_LONGEST_TRANSFER = 3600
_PER_COMMAND = 1000
_URL_KEYS = ("--get-regexp", r"^(lfs\.url|remote\.origin\.lfsurl)$")
_BASES = "--alternate-refs"  # In a private clone: all that came from the repository.


@dataclass(frozen=True)
class LfsServer:
    origin: Origin
    checkout: Path | None = None  # Its settings count, since its owner made them.
    url: str = ""  # Empty for the endpoint that git-lfs derives from the origin.

    def as_configured(self, repository: Path, tree: str, reach: Reach) -> "LfsServer":
        """The server that a tree's .lfsconfig names, which the allow-list must admit."""
        if self.checkout and git(self.checkout, "config", *_URL_KEYS, accept=(0, 1)):
            return self
        blob = ("--no-includes", "--blob", f"{tree}:.lfsconfig")
        named = git_text(repository, "config", *blob, *_URL_KEYS, accept=(0, 1, 128)).split()
        if not named:
            return self
        remote = parse_remote(named[-1])
        if not remote:
            raise Unavailable(".lfsconfig names no server's URL: correct it")
        address = remote.url.removesuffix("/info/lfs")
        own = self.origin.address
        if self.checkout:
            own = git_text(self.checkout, "config", "remote.origin.url", accept=(0, 1))
        ours, theirs = parse_remote(own), parse_remote(address)
        if ours and theirs and ours.matches(theirs):
            return LfsServer(self.origin, self.checkout, remote.url)
        try:
            return LfsServer(reach(address), url=remote.url)
        except Unavailable as refusal:
            raise Unavailable(f".lfsconfig names another server, and {refusal}") from refusal

    def download(self, pointers: Collection[Pointer], store: LfsStore) -> None:
        """Add the objects to the store. Raises Unavailable, after adding those that did come."""
        with self._repository(store) as scratch:
            listing = "commit refs/heads/wanted\ncommitter <> 0 +0000\ndata 0\n"
            listing += "".join(map(_as_imported_file, pointers))
            git(scratch, "fast-import", "--quiet", stdin=listing.encode(), environment=ISOLATED)
            try:
                self._run(scratch, "fetch", "--include=", "--exclude=", "origin", "wanted")
            except Unavailable as failure:
                fix = "check the credentials, and run 'git lfs push --all origin' where they are"
                raise Unavailable(f"{failure}: {fix}") from failure
            finally:
                store.take_from(LfsStore(scratch / "lfs"), pointers)

    def upload(self, pointers: Collection[Pointer], store: LfsStore) -> None:
        """Send the objects that the server lacks. Raises Unavailable."""
        oids = sorted(pointer.oid for pointer in pointers)
        with self._repository(store) as scratch:
            (scratch / "lfs").mkdir()
            (scratch / "lfs/objects").symlink_to(store.objects.absolute())
            for start in range(0, len(oids), _PER_COMMAND):
                some = oids[start : start + _PER_COMMAND]
                self._run(scratch, "push", "--object-id", "origin", *some)

    def _run(self, scratch: Path, *arguments: str) -> None:
        try:
            self.origin.run(scratch, "lfs", *arguments, timeout=_LONGEST_TRANSFER)
        except GitFailed as failure:
            raise Unavailable(f"git-lfs failed ({failure.detail})") from failure

    @contextmanager
    def _repository(self, store: LfsStore) -> Iterator[Path]:
        if not shutil.which("git-lfs"):
            raise Unavailable("git-lfs is not on the server: install it (apt install git-lfs)")
        with drafts_folder(store.drafts()) as scratch:
            start = ("init", "--quiet", "--bare", "--template=", "--initial-branch=none")
            git(scratch, *start, environment=ISOLATED)
            if self.checkout:
                theirs = git_text(self.checkout, "rev-parse", "--git-path", "config")
                git(scratch, "config", "include.path", self.checkout / theirs)
            else:
                git(scratch, "config", "remote.origin.url", self.origin.address)
            if self.url:
                git(scratch, "config", "lfs.url", self.url)
            with (scratch / "config").open("a") as config:  # Last, to outrank the checkout's.
                config.write("[core]\nbare = true\n[lfs]\nstorage = lfs\nlocksverify = false\n")
                config.write("allowincompletepush = false\n")
            yield scratch


@dataclass(frozen=True)
class RepositoryLfs:
    """The LFS objects of a repository that we read from and commit to, and those of its origin."""

    path: Path
    origin: Origin
    reach: Reach
    local_origin: Callable[[], Path | None]  # Origin's folder, if it is on this machine.

    @property
    def store(self) -> LfsStore:
        if self.origin.is_of_checkout:
            return LfsStore.of_repository(self.path)
        return LfsStore(self.path / "lfs")

    def fetch(self, pointers: set[Pointer], into: LfsStore, holder: Path, tree: str) -> None:
        """Get the objects of a tree in the repository `holder`, from the nearest place."""
        into.take_from(self.store, pointers)
        if lacking := {pointer for pointer in pointers if not into.has(pointer)}:
            place = self._origins_place(holder, tree)
            if isinstance(place, LfsStore):
                into.take_from(place, lacking)
            elif place:
                place.download(lacking, into)

    def take_for(self, source: Path, commit: str) -> None:
        """Copy in the objects of a commit that was made in the private clone `source`."""
        theirs = LfsStore(source / "lfs")
        if theirs.objects.exists():
            self.store.take_from(theirs, pointers_added(source, commit, beyond=_BASES))

    def push(self, commit: str) -> None:
        """Give origin the objects of all that a push of the commit sends. Raises Unavailable."""
        if not (store := self.store).objects.exists():
            return
        known = "--remotes=origin" if self.origin.is_of_checkout else _BASES
        if held := set(filter(store.has, pointers_added(self.path, commit, beyond=known))):
            place = self._origins_place(self.path, commit)
            if isinstance(place, LfsStore):
                place.take_from(store, held)
            elif place:
                place.upload(held, store)

    def _origins_place(self, holder: Path, tree: str) -> LfsServer | LfsStore | None:
        checkout = self.path if self.origin.is_of_checkout else None
        server = LfsServer(self.origin, checkout).as_configured(holder, tree, self.reach)
        if server.url or (checkout and git(checkout, "config", *_URL_KEYS, accept=(0, 1))):
            return server
        if folder := self.local_origin():
            return LfsStore.of_repository(folder)
        has_origin = not checkout or git(checkout, "config", "remote.origin.url", accept=(0, 1))
        return server if has_origin else None


def _as_imported_file(pointer: Pointer) -> str:
    text = bytes(pointer).decode()
    return f"M 100644 inline {pointer.oid}\ndata {len(text)}\n{text}"
