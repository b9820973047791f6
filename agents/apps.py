from django.apps import AppConfig
from django.db.backends.signals import connection_created

from agents import hooks
from agents.engine.database.formats import check_first_connection


class AgentsConfig(AppConfig):
    name = "agents"
    verbose_name = "Daedalus"

    def ready(self) -> None:
        from agents.models.fields import keep_text_storable

        hooks.background_jobs.add("agents.engine.workers.base_watch.BASE_WATCH")
        hooks.background_jobs.add("agents.engine.workers.hunk_marks.HUNK_MARKS")
        hooks.background_jobs.add("agents.engine.workers.map_indexing.MAP_INDEXING")
        connection_created.connect(check_first_connection)
        connection_created.connect(keep_text_storable)
