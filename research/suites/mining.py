"""`daedalus eval mine`: builds a suite from a repository's own history."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError
from django.template.defaultfilters import pluralize

from agents.models import Repository
from agents.refusals import Refusal
from agents.text.cleaning import headline, without_url_credentials
from research.suites.candidates import Commit, commits_of
from research.suites.instances import BadRow, Instance
from research.suites.json_rows import is_one_row_a_line
from research.suites.loading import read_suite
from research.suites.rows import write_row
from research.suites.searching import (
    history_at,
    instance_id_of,
    search,
    template_of,
    tests_in_words,
)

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
                tell(f"    kept as number {len(kept)}: {tests_in_words(instance)}")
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
    def announce(commit: Commit) -> None:
        tell(f"{commit.id[:12]} {headline(commit.message, 72)}")

    history, tip = history_at(template, options["rev"])
    commits = commits_of(history, tip, options["commits"])
    new = (commit for commit in commits if instance_id_of(template, commit) not in known)
    for finding in search(template, history, new, announce):
        if isinstance(finding.outcome, Instance):
            yield finding.outcome
        else:
            dropped[finding.outcome.reason] += 1
            if finding.was_tried:
                tell(f"    dropped: {finding.outcome}")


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
    commands = {purpose: options[f"{purpose}_command"] for purpose in ("setup", "test")}
    return template_of(repo, known, commands, options["image"])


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
