"""Mines the suites that people have asked for, as a background job of the workers.

One process of the installation mines at a time, under a lock that dies with it. Each commit's
outcome is stored as soon as it is known, so a kill costs only the commit that was being tried.
"""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from datetime import datetime

from django.conf import settings
from django.db import Error
from django.utils import timezone

from agents.disk import file_lock
from agents.engine.locks import locked_database
from agents.faults import Cancelled, Fault
from agents.hooks import BackgroundJob
from agents.known_secrets import without_secrets
from agents.queries.allow_list import require_allowed
from agents.refusals import Refusal
from agents.text.cleaning import headline
from research.models import MinedCommit, Suite
from research.suites.candidates import Commit, commits_of
from research.suites.instances import Instance
from research.suites.searching import Finding, history_at, search, template_of, tests_in_words

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0  # How often a running command asks whether its suite was stopped.

State = Suite.State


def _lock() -> AbstractContextManager[None]:
    return file_lock(settings.DAEDALUS_HOME / "stores" / "mining.lock", wait=False)


def next_mining_due() -> datetime | None:
    if Suite.objects.filter(state=State.MINING).exists():
        with suppress(BlockingIOError), _lock():
            return timezone.now()
    return None


def mine_waiting_suites(keep_going: Callable[[], bool] = lambda: True) -> None:
    waiting = Suite.objects.filter(state=State.MINING).select_related("repository")
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock())
        except BlockingIOError:
            return
        while keep_going() and (suite := waiting.order_by("last_turn", "pk").first()):
            _Turn(suite, keep_going).take()


MINING = BackgroundJob(next_mining_due, mine_waiting_suites)


class _Turn:
    """Mines one suite until it is done, or has tried a commit while another suite waits."""

    def __init__(self, suite: Suite, keep_going: Callable[[], bool]) -> None:
        self._suite, self._keep_going = suite, keep_going
        # Empty once a person has stopped, changed or deleted the suite.
        self._own = Suite.objects.filter(pk=suite.pk, epoch=suite.epoch)
        self._next_look = 0.0

    def take(self) -> None:
        ending: dict[str, str] = {}
        try:
            if self._mine():
                ending = {"state": State.FINISHED}
        except Cancelled:
            pass
        except (Fault, Refusal) as failure:
            ending = {"state": State.FAILED, "error": without_secrets(str(failure))}
        except Error:
            raise  # The pool starts the job again once the database is back.
        except Exception as error:
            logger.exception("Mining suite %s failed", self._suite.pk)
            said = f"It failed with an unexpected {type(error).__name__}: see the server's log."
            ending = {"state": State.FAILED, "error": said}
        with suppress(Cancelled):
            self._store(activity="", last_turn=timezone.now(), **ending)

    def _mine(self) -> bool:
        """Whether nothing is left to do."""
        suite, repository = self._suite, self._suite.repository
        require_allowed(repository)
        if self._has_enough():
            return True
        commands = {"setup": suite.setup_command or None, "test": suite.test_command or None}
        template = template_of(repository.location, repository, commands)
        self._store(activity="Reading the history")
        history, tip = history_at(template, suite.tip or repository.default_branch or "HEAD")
        self._store(tip=tip)
        searched = set(suite.searched.values_list("commit", flat=True))
        commits = commits_of(history, tip, suite.commits, skip=searched)
        others = Suite.objects.filter(state=State.MINING).exclude(pk=suite.pk)
        with closing(search(template, history, commits, self._announce, self._cancelled)) as found:
            for finding in found:
                self._record(finding)
                if finding.was_tried and (self._has_enough() or others.exists()):
                    return self._has_enough()
        return True

    def _has_enough(self) -> bool:
        return self._suite.instances.count() >= self._suite.limit

    def _cancelled(self) -> bool:
        if not self._keep_going():
            return True
        if time.monotonic() < self._next_look:
            return False
        if not self._own.exists():
            return True
        self._next_look = time.monotonic() + _LOOK_SECONDS
        return False

    def _announce(self, commit: Commit) -> None:
        self._store(activity=f"Running the tests of {commit.id[:12]}, {_title(commit)}")

    @locked_database()
    def _store(self, **fields: object) -> None:
        if not self._own.update(**fields):
            raise Cancelled

    def _record(self, finding: Finding) -> None:
        if not self._keep_going():  # The signal may have cut its tests short.
            raise Cancelled
        commit, outcome = finding.commit, finding.outcome
        row = MinedCommit(
            suite=self._suite, commit=commit.id, title=_title(commit), was_tried=finding.was_tried
        )
        if isinstance(outcome, Instance):
            row.statement = without_secrets(outcome.problem_statement)
            row.title = headline(row.statement)
            row.instance, row.finding = outcome.dump(), tests_in_words(outcome)
        else:
            row.dropped, row.finding = outcome.reason, without_secrets(str(outcome))
        with locked_database():
            self._store(activity="Reading the history")
            row.save()


def _title(commit: Commit) -> str:
    return headline(without_secrets(commit.message))
