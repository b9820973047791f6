"""What a task learns about its repository before any agent works on it."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings

from agents.adapters.context.cache import ContextCache
from agents.adapters.context.loader import inspect_repository
from agents.adapters.context.map.drawing import RepositoryMap, draw_map
from agents.adapters.context.map.kinds import is_sample
from agents.adapters.context.readme import prose_of
from agents.adapters.files.text import decode
from agents.adapters.workspace.blobs import CommitBlobs
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.harness.summary import architecture_summary
from agents.rotation import newest_first

_README = re.compile(r"readme(?:\.(?:md|rst|txt|adoc|markdown))?", re.I)
_NOTE = re.compile(r"([0-9a-f]{32})-([0-9a-f]+)")
_README_CHARACTERS = 6000
_LARGEST_README = 1_000_000


def read_context(step: StepContext, env: TaskEnvironment) -> dict[str, Any]:
    """The findings and the map. The task keeps them, so its prompts never change under it."""
    findings = ContextCache(env.clone.directory).findings(
        step.task.base_commit, lambda: asdict(inspect_repository(env.workspace.files))
    )
    drawn = _map(step, env, step.task.text)
    if drawn.unread_files:
        _notes().mkdir(parents=True, exist_ok=True)
        (_notes() / f"{step.task.repository.key.hex}-{step.task.base_commit}").touch()
    return findings | {"map": asdict(drawn)}


def unfinished_maps() -> list[tuple[Path, str, str]]:
    """For each map that this host has yet to finish: its note, repository's key and commit."""
    found = (_NOTE.fullmatch(note.name) for note in newest_first(_notes(), "*"))
    return [(_notes() / name[0], name[1], name[2]) for name in found if name]


def _notes() -> Path:
    return settings.DAEDALUS_HOME / "unfinished-maps"


def read_summary(step: StepContext, env: TaskEnvironment) -> str:
    if step.task.is_demo or step.task.context["map"]["is_whole"]:
        return ""

    def material() -> dict[str, str]:
        drawn = _map(step, env, "", read_on=False)
        focus = "\n".join(line for line in drawn.focus.splitlines() if not is_sample(line))
        return {"map": f"{drawn.overview}\n\n{focus}", "readme": _readme(step, env)}

    return architecture_summary(step, ContextCache(env.clone.directory), material)


def _map(
    step: StepContext, env: TaskEnvironment, task: str, *, read_on: bool = True
) -> RepositoryMap:
    source = CommitBlobs(env.clone, step.task.base_commit)
    cache = ContextCache(env.clone.directory)
    return draw_map(cache, source, task, settings.MAP_TOKENS, step.cancelled, read_on=read_on)


def _readme(step: StepContext, env: TaskEnvironment) -> str:
    source = CommitBlobs(env.clone, step.task.base_commit)
    for path, blob, size in source.entries():
        if _README.fullmatch(path) and 0 < size <= _LARGEST_README:
            document = decode(source.read([blob])[0])
            return prose_of(document.text, _README_CHARACTERS) if document else ""
    return ""
