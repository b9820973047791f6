"""`daedalus eval mine`: builds a suite from a repository's own history."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.template.defaultfilters import pluralize

from agents.disk import file_lock, remove
from agents.models import Repository
from agents.models.repositories import NO_COMMAND
from agents.refusals import Refusal
from agents.text.cleaning import headline, without_url_credentials
from research.suites.candidates import Dropped, candidate, commits_of
from research.suites.instances import BadRow, Instance
from research.suites.json_rows import is_one_row_a_line
from research.suites.loading import read_suite
from research.suites.rows import write_row
from research.suites.sources import history_with, suite_cache
from research.suites.validation import validated

_INTERRUPTED = 130


def mine(tell: Callable[[str], None], *, out: str, limit: int | None, **options: Any) -> str:
    """Mine a suite with the options of `daedalus eval mine`, and return a summary sentence."""
    path, template = Path(out).expanduser(), _template(options)
    kept, dropped = _already_in(path, template), Counter[str]()

    def summary() -> str:
        for reason, count in dropped.most_common():
            tell(f"{count:5} dropped: {reason}")
        return f"{path} has {len(kept)} instance{pluralize(len(kept))} of {template.instance_id}."

    try:
        if not limit or len(kept) < limit:
            for instance in _instances(template, options, kept, dropped, tell):
                _append(path, instance)
                kept.add(instance.instance_id)
                failing, passing = len(instance.fail_to_pass), len(instance.pass_to_pass)
                tell(f"    kept as number {len(kept)}: {failing} fail before it, {passing} pass")
                if len(kept) == limit:
                    break
    except KeyboardInterrupt:
        message = f"Interrupted. {summary()} The same command goes on from there."
        raise CommandError(message, returncode=_INTERRUPTED) from None
    sentence = summary()
    if not kept:
        raise Refusal(
            "No commit made an instance: look further back with --commits, "
            "or give a --setup-command and a --test-command that work."
        )
    return sentence


def _instances(
    template: Instance,
    options: dict[str, Any],
    known: set[str],
    dropped: Counter[str],
    tell: Callable[[str], None],
) -> Iterator[Instance]:
    cache = suite_cache()
    # A clone is not held for the whole time, since validating each commit takes it again.
    with history_with(template.repo, options["rev"], cache) as (history, tip):
        pass
    with _scratch(cache / "mining") as scratch:
        for commit in commits_of(history, tip, options["commits"]):
            named = replace(template, instance_id=f"{template.instance_id}-{commit.id[:12]}")
            if named.instance_id in known:
                continue
            try:
                instance = candidate(history, commit, named)
            except Dropped as drop:
                dropped[drop.reason] += 1
                continue
            tell(f"{commit.id[:12]} {headline(commit.message, 72)}")
            try:
                instance = validated(instance, scratch / "validation", cache)
            except Dropped as drop:
                dropped[drop.reason] += 1
                tell(f"    dropped: {drop}")
            else:
                yield instance
            finally:
                remove(scratch / "validation")


def _template(options: dict[str, Any]) -> Instance:
    """What all of the repository's instances share."""
    named = options["repo"].strip()
    folder = os.path.realpath(os.path.expanduser(named))
    repositories = Repository.objects.real()
    if os.path.isdir(folder):
        known, repo = repositories.filter(path=folder).first(), folder
    elif known := repositories.filter(name__iexact=named).first():
        repo = known.url or known.path
    elif "/" in named and not named.startswith(("/", ".", "~")):
        repo = without_url_credentials(named)
    else:
        raise Refusal(f"{named} is neither a folder nor a known repository: give its path.")

    def command_for(purpose: str) -> str | None:
        own = options[f"{purpose}_command"]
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
        image=options["image"] or (known.sandbox_image if known else ""),
    )


def _already_in(path: Path, template: Instance) -> set[str]:
    """The instances already in the suite's file. Refuses a file that cannot be appended to."""
    if path.suffix.lower() == ".parquet" or path.is_dir():
        raise Refusal(f"{path} cannot be written as JSONL: name a file such as suite.jsonl.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise Refusal(f"{path} cannot be written: name a file in a folder that you may write to.")
    if not path.exists() or not path.stat().st_size:
        return set()
    kept, is_suite = set(), False
    for entry in read_suite(path):
        if not isinstance(entry, BadRow):
            is_suite = True
            if re.fullmatch(rf"{re.escape(template.instance_id)}-\w{{12}}", entry.instance_id):
                kept.add(entry.instance_id)
    if not is_suite or not is_one_row_a_line(path):
        raise Refusal(f"{path} is not a JSONL suite in UTF-8, and stays as it is: name another.")
    return kept


def _append(path: Path, instance: Instance) -> None:
    """Append a row in one write, so that Ctrl-C leaves only whole rows."""
    try:
        with path.open("ab+", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            is_mid_line = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            row = ("\n" if is_mid_line else "") + json.dumps(write_row(instance)) + "\n"
            if file.write(row.encode()) < len(row):
                file.truncate(size)
                raise OSError(0, "the disk is full")
    except OSError as error:
        raise Refusal(f"{path} cannot be written ({error.strerror}): mend that.") from error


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
