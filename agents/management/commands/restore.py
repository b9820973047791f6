from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

from agents.actions.restore import restore_backup
from agents.engine.database.wording import place
from agents.management.base import DaedalusCommand


class Command(DaedalusCommand):
    help = "Bring a new DAEDALUS_HOME, and an empty database, up to the state of a backup."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        for remark in restore_backup(file):
            self.stdout.write(remark)
        self.stdout.write(
            f"Restored into {settings.DAEDALUS_HOME} and the "
            f"{place(connections[DEFAULT_DB_ALIAS])}. Unfinished tasks go on at 'daedalus up'."
        )
