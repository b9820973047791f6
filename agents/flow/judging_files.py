"""The files of a repository that say how a change is read and checked."""

from agents.adapters.context.git_hooks import PRE_COMMIT_CONFIG, is_hook_setting
from agents.adapters.files.attributes import FILE_NAME

PACKAGE = "package.json"  # Only some of its keys set hooks.
_AT_THE_ROOT = (".daedalus.yml", ".gitmodules", PRE_COMMIT_CONFIG, PACKAGE)


def may_judge_changes(path: str) -> bool:
    is_attributes = path.rpartition("/")[2] == FILE_NAME
    return is_attributes or path in _AT_THE_ROOT or is_hook_setting(path)
