"""What a task learns about its repository before any agent works on it."""

import re
from dataclasses import asdict
from typing import Any

from django.conf import settings

from agents.context import inspect_repository
from agents.context.cache import ContextCache
from agents.context.map.drawing import RepositoryMap, draw_map
from agents.context.map.kinds import is_sample
from agents.context.readme import prose_of
from agents.files.text import decode
from agents.harness.run import Run
from agents.harness.summary import architecture_summary
from agents.harness.workbench import Workbench
from agents.workspace.blobs import CommitBlobs

_README = re.compile(r"readme(?:\.(?:md|rst|txt|adoc|markdown))?", re.I)
_README_CHARACTERS = 6000
_LARGEST_README = 1_000_000


def read_context(run: Run, workbench: Workbench) -> dict[str, Any]:
    """The findings and the map. The task keeps them, so its prompts never change under it."""
    findings = ContextCache(workbench.clone.directory).findings(
        run.task.base_commit, lambda: asdict(inspect_repository(workbench.workspace.files))
    )
    return findings | {"map": asdict(_map(run, workbench, run.task.text))}


def read_summary(run: Run, workbench: Workbench) -> str:
    if run.task.is_demo or run.task.context["map"]["is_whole"]:
        return ""

    def material() -> dict[str, str]:
        drawn = _map(run, workbench, "", read_on=False)
        focus = "\n".join(line for line in drawn.focus.splitlines() if not is_sample(line))
        return {"map": f"{drawn.overview}\n\n{focus}", "readme": _readme(run, workbench)}

    return architecture_summary(run, ContextCache(workbench.clone.directory), material)


def _map(run: Run, workbench: Workbench, task: str, *, read_on: bool = True) -> RepositoryMap:
    source = CommitBlobs(workbench.clone, run.task.base_commit)
    cache = ContextCache(workbench.clone.directory)
    return draw_map(cache, source, task, settings.MAP_TOKENS, run.cancelled, read_on=read_on)


def _readme(run: Run, workbench: Workbench) -> str:
    source = CommitBlobs(workbench.clone, run.task.base_commit)
    for path, blob, size in source.entries():
        if _README.fullmatch(path) and 0 < size <= _LARGEST_README:
            document = decode(source.read([blob])[0])
            return prose_of(document.text, _README_CHARACTERS) if document else ""
    return ""
