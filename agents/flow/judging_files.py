"""The files of a repository that say how a change is read and checked."""

from agents.adapters.context.git_hooks import is_hook_setting
from agents.adapters.files.attributes import FILE_NAME

PACKAGE = "package.json"  # Only some of its keys set hooks.


def may_judge_changes(path: str) -> bool:
    is_attributes = path.rpartition("/")[2] == FILE_NAME
    return (
        is_attributes or path in (".daedalus.yml", ".gitmodules", PACKAGE) or is_hook_setting(path)
    )
