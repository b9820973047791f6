"""Searches a repository's history for instances. The command and the workers both mine with it."""

import re
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agents.adapters.sandbox.sandbox import never
from agents.disk import file_lock, remove
from agents.models import Repository
from agents.models.repositories import NO_COMMAND
from research.suites.candidates import Commit, Dropped, candidate
from research.suites.instances import Instance
from research.suites.sources import history_with, suite_cache
from research.suites.validation import validated


@dataclass(frozen=True)
class Finding:
    commit: Commit
    outcome: Instance | Dropped
    was_tried: bool  # It got as far as the sandbox.


def template_of(
    repo: str, known: Repository | None, commands: Mapping[str, str | None], image: str = ""
) -> Instance:
    """What all of a repository's instances share. A command of None is the repository's own."""

    def command_for(purpose: str) -> str | None:
        own = commands[purpose]
        if own is None:
            own = getattr(known, f"{purpose}_command", "").replace("\r\n", "\n").strip() or None
        return "" if own and own.lower() == NO_COMMAND else own

    name = known.name if known else repo.rstrip("/").rpartition("/")[2].removesuffix(".git")
    return Instance(
        instance_id=re.sub(r"[^\w.-]+", "-", name)[:100],
        repo=repo,
        base_commit="",
        problem_statement="",
        patch="",
        test_patch="",
        setup_command=command_for("setup"),
        test_command=command_for("test") or None,
        image=image or (known.sandbox_image if known else ""),
    )


def instance_id_of(template: Instance, commit: Commit) -> str:
    return f"{template.instance_id}-{commit.id[:12]}"


def tests_in_words(instance: Instance) -> str:
    return f"{len(instance.fail_to_pass)} fail before it, {len(instance.pass_to_pass)} pass"


def history_at(template: Instance, revision: str) -> tuple[Path, str]:
    """A repository that holds the revision, and its commit."""
    # A clone is not held for the whole time, since validating each commit takes it again.
    with history_with(template.repo, revision, suite_cache()) as found:
        return found


def search(
    template: Instance,
    history: Path,
    commits: Iterable[Commit],
    before_trying: Callable[[Commit], None],
    cancelled: Callable[[], bool] = never,
) -> Generator[Finding, None, None]:
    """What becomes of each commit. Raises SandboxFault, or Cancelled."""
    cache = suite_cache()
    with _scratch(cache / "mining") as scratch:
        for commit in commits:
            named = replace(template, instance_id=instance_id_of(template, commit))
            outcome: Instance | Dropped
            was_tried = False
            try:
                instance = candidate(history, commit, named)
                before_trying(commit)
                was_tried = True
                outcome = validated(instance, scratch / "validation", cache, cancelled)
            except Dropped as drop:
                outcome = drop
            finally:
                remove(scratch / "validation")
            yield Finding(commit, outcome, was_tried)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A scratch folder for this process. Those of killed processes are removed first."""
    with ExitStack() as held:
        with file_lock(parent / "lock"):
            for lock in parent.glob("*/lock"):
                try:
                    with file_lock(lock, wait=False):
                        remove(lock.parent)
                except BlockingIOError:
                    continue
            own = Path(tempfile.mkdtemp(dir=parent))
            held.enter_context(file_lock(own / "lock"))
        held.callback(remove, own)
        yield own
