"""The refs under which forges keep the commits of pull requests, also of those from forks."""

import re

_PULL_REF = re.compile(r"refs/(pull|merge)(?:-requests)?/([0-9]+)/head")


def is_pull_ref(ref: str) -> bool:
    return bool(_PULL_REF.fullmatch(ref))


def ref_name(ref: str) -> str:
    """A pull request's ref in words, such as "merge request 12". Any other name stays as it is."""
    match = _PULL_REF.fullmatch(ref)
    return f"{match[1]} request {match[2]}" if match else ref
