"""Who commands run as in an isolating backend, and who then owns their files."""

import os
import stat
from pathlib import Path

# Neither distributions nor systemd give these numbers to anyone.
_STAND_IN = 60900
KEEPER = 60901


def server_is_root() -> bool:
    return os.geteuid() == 0


def sandbox_user() -> tuple[int, int]:
    """User and group: the server's own, so that both can change the same files, but never root."""
    return (_STAND_IN, _STAND_IN) if server_is_root() else (os.geteuid(), os.getegid())


def account_files(home: Path) -> dict[str, str]:
    """Their texts, by place. Many tools fail for a user who has no name."""
    user, group = sandbox_user()
    return {
        "/etc/passwd": f"root:x:0:0::/root:/bin/sh\ndaedalus:x:{user}:{group}::{home}:/bin/sh\n",
        "/etc/group": f"root:x:0:\ndaedalus:x:{group}:\n",
    }


def hand_over(root: Path) -> None:
    """Gives a container's user what a server that is root has written."""
    if server_is_root():
        _give(root, *sandbox_user())


def make_readable(root: Path) -> None:
    """Needed only where the server's umask keeps other users out."""
    if not root.stat().st_mode & stat.S_IROTH:
        hand_over(root)


def take_back(root: Path) -> None:
    """Undoes `hand_over`, for a tree that Docker has had and bubblewrap gets."""
    if server_is_root() and root.stat().st_uid == _STAND_IN:
        _give(root, 0, 0)


def _give(root: Path, user: int, group: int) -> None:
    """Follows no link. No command runs meanwhile that could swap one in."""
    pending = [str(root)]
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if status.st_uid != user:
                    os.lchown(entry.path, user, group)
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)
    if root.stat().st_uid != user:
        os.lchown(root, user, group)
