from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from agents.engine.database.migrating import migrate, refuse_newer_stores
from agents.faults import Fault
from agents.refusals import Refusal


class DaedalusCommand(BaseCommand):
    """Migrates the database first, and prints a Fault or Refusal without a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }
    needs_database = True

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            refuse_newer_stores(settings.DAEDALUS_HOME)
            if self.needs_database:
                migrate()
            return super().execute(*args, **options)
        except (Fault, Refusal) as error:
            raise CommandError(str(error)) from error
