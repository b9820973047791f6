import os
import re
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import CommandError

from agents.accounts.actions.users import find_user
from agents.actions.registry import row_at, sync_registry
from agents.actions.repositories import add_repository
from agents.actions.submit import submit_task
from agents.engine.database.outages import retry_through_outages
from agents.engine.messaging import wake
from agents.flow.table import Intent, Phase
from agents.management.address import Address
from agents.management.base import DaedalusCommand
from agents.management.worker_state import adopt_worker_paths, workers_take_steps
from agents.models import Repository, Task
from agents.queries.bases import base_sentence
from agents.queries.results import result_of
from agents.queries.status import events_after
from agents.refusals import Ambiguous, Refusal

_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Command(DaedalusCommand):
    help = "Submit a task, or ask for 'status', or say 'continue'."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("text")
        parser.add_argument("--repo", default="", help="a repository's name, URL or folder")
        parser.add_argument("--base", default="", help="a branch, tag or commit to start from")
        parser.add_argument("--user", help="who submits it (default: the first admin)")
        parser.add_argument(
            "--follow",
            action="store_true",
            help="print its timeline until it ends or needs a person",
        )

    def handle(
        self, *, text: str, repo: str, base: str, user: str | None, follow: bool, **_: Any
    ) -> None:
        submitter = find_user(user) if user else _first_user()
        adopt_worker_paths()
        allowed = sync_registry()
        is_known = Repository.objects.filter(name__iexact=repo).exists()
        if repo and not is_known and submitter.is_superuser and os.path.exists(repo):
            folder = Path(repo).resolve()
            if not ((row := row_at(folder)) and allowed.vouches_for(row)):
                row = add_repository(submitter, str(folder))
                self.stderr.write(f"Added {folder} as {row.name}: tasks may use it from now on.")
            repo = row.name
        try:
            submission = submit_task(submitter, text, repo=repo, base=base)
        except Ambiguous as question:
            raise Refusal(f"{question} To choose one, use --repo.") from question
        task = submission.task
        self._say(submission.answer or f"Submitted task {task}")
        if task is None or submission.intent == Intent.STATUS:
            return
        if submission.created and task.base:
            self._say(base_sentence(task))
        if task.is_running and not workers_take_steps():
            self.stderr.write("No worker is running yet: the task waits for 'daedalus up'.")
        if follow:
            self._follow(task, 0 if submission.created else task.last_seq)

    def _follow(self, task: Task, seq: int) -> None:
        def new_events() -> list[dict[str, Any]]:
            task.refresh_from_db(fields=["phase", "last_seq", "error"])
            return events_after(task.pk, seq)

        with closing(wake.Listener(wake.EVENTS)) as listener:
            while True:
                for event in retry_through_outages(new_events, self.stderr.write):
                    seq = event["seq"]
                    self._print(event)
                if seq < task.last_seq:
                    continue
                if not task.is_running:
                    break
                listener.wait(2)
        if task.phase == Phase.FAILED:
            raise CommandError(f"Task #{task.pk} failed. Once that is mended, say 'continue'.")
        task.refresh_from_db()
        if result := result_of(task):
            self._say(str(result))
        if task.is_waiting:
            site = Address(settings.WEB_HOST, settings.WEB_PORT).url
            self._say(f"It needs you: open {site}{task.get_absolute_url()}")

    def _print(self, event: dict[str, Any]) -> None:
        brief = event["kind"] in ("tool", "command") and event["level"] == "info"
        message = event["message"].partition("\n")[0] if brief else event["message"]
        speaker = f"{event['actor']}: " if event["actor"] else ""
        self._say(f"{event['time'][11:19]} {speaker}{message}".replace("\n", "\n         "))

    def _say(self, text: str) -> None:
        self.stdout.write(_TERMINAL_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text))
        self.stdout.flush()


def _first_user() -> User:
    if user := User.objects.filter(is_active=True).order_by("-is_superuser", "id").first():
        return user
    raise Refusal("There is no user yet: create one with 'daedalus user add NAME --role admin'.")
