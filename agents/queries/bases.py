"""What a request starts from, if that is not the repository's default branch."""

from agents.adapters.workspace.bases import Base, UnknownBase, bases_of, find_base
from agents.models import Repository, Task
from agents.queries.targets import target_for
from agents.refusals import Refusal
from agents.text.base_mentions import base_mentions
from agents.text.cleaning import storable

_LONGEST_NAME = 200
_MOST_OFFERED = 500


def base_columns(repository: Repository, name: str, text: str) -> dict[str, str]:
    """A new task's `base` and `base_branch`, by that name, or else by what its text names."""
    name = storable(name).strip().removeprefix("refs/heads/").removeprefix("refs/tags/")
    base = _find(repository, name) if name else _in_text(repository, text)
    if base is None:
        return {}
    is_branch = base.kind == "branch"
    branch = base.revision.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/")
    return {"base": base.name, "base_branch": branch if is_branch else ""}


def offered_bases(repository: Repository) -> list[Base]:
    return list(bases_of(target_for(repository)).values())[:_MOST_OFFERED]


def base_sentence(task: Task) -> str:
    """Which base was taken. Empty for the default one."""
    return f"It starts from {task.base}." if task.base else ""


def _in_text(repository: Repository, text: str) -> Base | None:
    found = {}
    for mention in base_mentions(text)[:3]:
        try:
            found[mention.name] = _find(repository, mention.name)
        except Refusal:
            if mention.is_certain:
                raise
    if len(found) > 1:
        raise Refusal(f"Shall the task start from {' or '.join(found)}? Choose its base yourself.")
    return next(iter(found.values()), None)


def _find(repository: Repository, name: str) -> Base:
    if len(name) > _LONGEST_NAME:
        raise Refusal(f"The base's name is too long: use {_LONGEST_NAME} characters at most.")
    if not name.isprintable() or set(name) & set("~^:{"):
        raise Refusal(f"{name!r} is no name of a branch or tag, and no commit's id: give one.")
    try:
        return find_base(target_for(repository), name, ask_origin=repository.push)
    except UnknownBase as unknown:
        raise Refusal(str(unknown)) from None
