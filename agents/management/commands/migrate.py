from typing import Any

from django.core.management.commands import migrate
from django.db import connections

from agents.engine.database.formats import stamp
from agents.engine.database.migrating import check_migratable, migration_lock
from agents.engine.database.wording import errors_explained


class Command(migrate.Command):
    """Django's migrate, with the lock and the checks that `daedalus` uses when it migrates."""

    def handle(self, *args: Any, **options: Any) -> None:
        database = connections[options["database"]]
        with errors_explained(database), migration_lock(database):
            check_migratable(database)
            if not (options["plan"] or options["check_unapplied"]):
                stamp(database)
            super().handle(*args, **options)
