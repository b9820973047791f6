"""What programs rely on in a file besides its bytes and mode: owner, attributes and links."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # Only what is unusual: "owner", "group", "links", "set_id", "xattrs" and "chunks".
    Extras = dict[str, Any]

SET_ID = stat.S_ISUID | stat.S_ISGID
# Extended attributes that the system sets on each new file by itself.
_AUTOMATIC = ("security.selinux", "security.SMACK64", "security.ima", "security.evm")
# Only these are restored. Others, such as capabilities, could grant privileges to other content.
_RESTORABLE = ("user.", "system.posix_acl_")


def read(fd: int, status: os.stat_result) -> Extras:
    found: Extras = {}
    if status.st_uid != os.geteuid():
        found["owner"] = status.st_uid
    if status.st_gid != os.getegid():
        found["group"] = status.st_gid
    if stat.S_ISREG(status.st_mode):
        if status.st_nlink > 1:
            found["links"] = status.st_nlink
        if status.st_mode & SET_ID and "owner" in found:
            found["set_id"] = 1
    try:
        names = sorted(os.listxattr(fd)) if hasattr(os, "listxattr") else []
        if xattrs := {
            name: os.getxattr(fd, name).hex() for name in names if name not in _AUTOMATIC
        }:
            found["xattrs"] = xattrs
    except OSError:  # The file system has none.
        pass
    return found


def apply(fd: int, recorded: Extras, replaced: Extras) -> list[str]:
    """Give a new file the checkpoint's extras, and those of the file that it replaces.

    Returns what could not be kept, as phrases about the file.
    """
    lost = []
    wanted = replaced | recorded
    if "links" in wanted:  # Writing through the link could change a file outside the workspace.
        lost.append("no longer shares its content with its other hard links")
    if "set_id" in recorded:
        lost.append("lost its setuid or setgid bit")
    for kind in sorted(wanted.keys() & {"owner", "group"}):
        try:
            os.fchown(fd, *((wanted[kind], -1) if kind == "owner" else (-1, wanted[kind])))
        except OSError:
            lost.append(f"no longer has the {kind} {wanted[kind]}")
    for name, value in (replaced.get("xattrs", {}) | recorded.get("xattrs", {})).items():
        if not _set_attribute(fd, name, value):
            lost.append(f"lost its extended attribute {name}")
    return lost


def _set_attribute(fd: int, name: str, value: str) -> bool:
    if not name.startswith(_RESTORABLE) or not hasattr(os, "setxattr"):
        return False
    try:
        os.setxattr(fd, name, bytes.fromhex(value))
    except OSError:
        return False
    return True
