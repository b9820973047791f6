"""Which files a repository tracks. Asked only about paths that would otherwise be left out."""

from __future__ import annotations

import os
import stat

from checkpoints.store.files import read_if_present

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from checkpoints.store.index import Answers, Index


class ListedFiles:
    """Tracked files from the caller's own list, which is fetched at most once."""

    def __init__(self, tracked: Callable[[], Iterable[str]]) -> None:
        self._tracked = tracked
        self._paths: list[str] | None = None
        self.answers: Answers = {}

    def within(self, path: str) -> list[str]:
        if self._paths is None:
            self._paths = sorted(map(os.fsdecode, self._tracked()))
        return _within(self._paths, path)


class GitFiles:
    """Tracked files from the nearest repository. Git is asked again only if its index changes."""

    def __init__(self, workspace: str, earlier: Answers) -> None:
        self._workspace = workspace
        self._earlier = earlier
        self._listings: dict[str, list[str] | None] = {}
        self.answers: Answers = {}

    def reuse_answers(self, index: Index) -> bool:
        """Reuse all earlier answers if no git index has changed. Returns whether it did."""
        before, index.git_index = (
            index.git_index,
            _index_state(repository_of(f"{self._workspace}/")[1]),
        )
        states = {state for state, _ in self._earlier.values()}
        if before != index.git_index or any(_index_state(str(s[0])) != s for s in states):
            return False
        self.answers = self._earlier | self.answers
        return True

    def within(self, path: str) -> list[str]:
        return self._with_nested({*self._ask(path), f"{path}/"})

    def _with_nested(self, paths: set[str]) -> list[str]:
        """Replace each path that ends in a slash by the files that a repository there tracks."""
        files = []
        for path in paths:
            if not path.endswith("/"):
                files.append(path)
            elif path in self._earlier or os.path.lexists(f"{self._workspace}/{path}.git"):
                files += self._with_nested(set(self._ask(path)) - {path})
        return files

    def _ask(self, path: str) -> list[str]:
        top, directory = repository_of(f"{self._workspace}/{path}")
        answer = self._earlier.get(path)
        state = _index_state(directory)
        if state and (answer is None or answer[0] != state):
            if top not in self._listings:
                self._listings[top] = self._list(top, directory)
            if (listing := self._listings[top]) is not None:
                answer = (state, _within(listing, path.rstrip("/")))
        if answer is None:
            return []
        self.answers[path] = answer  # Even if stale: a broken repository gives no other.
        return answer[1]

    def _list(self, top: str, directory: str) -> list[str] | None:
        from checkpoints.store.git import list_tracked

        if (names := list_tracked(directory, top)) is None:
            return None
        root = f"{self._workspace}/"
        paths = (f"{top}/{name}" for name in names)
        return sorted(path.removeprefix(root) for path in paths if path.startswith(root))


def repository_of(path: str) -> tuple[str, str]:
    """The top and the git directory of the nearest repository above an absolute path."""
    while path := path.rpartition("/")[0]:
        if directory := git_directory(path):
            return path, directory
    return "", ""


def git_directory(top: str) -> str:
    """Where the repository that has its top here keeps its history, or ""."""
    dot_git = f"{top}/.git"
    try:
        mode = os.stat(dot_git).st_mode
        if not stat.S_ISREG(mode):
            return dot_git if stat.S_ISDIR(mode) else ""
        # A submodule or a linked worktree.
        pointer = os.fsdecode(read_if_present(dot_git)).removeprefix("gitdir:").strip()
    except OSError:
        return ""
    return os.path.join(top, pointer.replace("\0", ""))


def history_inside(workspace: str) -> str:
    """The workspace's git directory if it lies inside under another name, such as `.bare`."""
    directory = git_directory(workspace)
    if not directory or (directory == f"{workspace}/.git" and not os.path.islink(directory)):
        return ""
    path = os.path.realpath(directory)
    is_history = path.startswith(f"{workspace}/") and os.path.isfile(f"{path}/HEAD")
    return path.removeprefix(f"{workspace}/") if is_history else ""


def _index_state(directory: str) -> tuple[object, ...]:
    try:
        status = os.stat(f"{directory}/index") if directory else None
    except OSError:
        return ()
    return (directory, status.st_ino, status.st_size, status.st_ctime_ns) if status else ()


def _within(paths: list[str], path: str) -> list[str]:
    from bisect import bisect_left

    at = bisect_left(paths, path)
    if paths[at : at + 1] == [path]:
        return [path]
    return paths[bisect_left(paths, f"{path}/") : bisect_left(paths, f"{path}0")]  # "0" follows "/"
