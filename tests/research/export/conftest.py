import io
import json

import pytest

from agents.refusals import NothingToExport
from research.export.exporting import Export, write_export
from tests.support.planned_tasks import make_task
from tests.support.rows import a_repository, a_user


@pytest.fixture
def exported():
    def exported(kind="trajectories", user=None, **filters):
        file = io.BytesIO()
        try:
            count = write_export(user, Export(kind, "jsonl", **filters), file)
        except NothingToExport:
            return []
        rows = [json.loads(line) for line in file.getvalue().splitlines()]
        assert len({row["id"] for row in rows}) == len(rows) == count
        return [row | {"decisions": json.loads(row["decisions"])} for row in rows]

    return exported


@pytest.fixture
def new_task(db, settings, tmp_path):
    """Makes tasks of one developer, in calc unless another repository is given."""
    settings.DAEDALUS_HOME, settings.SANDBOX = tmp_path, "local"
    settings.READ_ENVIRONMENT = dict
    user, calc = a_user("developer"), a_repository()
    return lambda repository=calc, **fields: make_task(repository, user, **fields)
