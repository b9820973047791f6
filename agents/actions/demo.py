from django.conf import settings
from django.contrib.auth.models import User

from agents.actions.registry import register_repository
from agents.actions.submit import create_task
from agents.adapters.demo.replay import SAMPLE, demo_task
from agents.adapters.workspace.sample import create_repository_once
from agents.flow.table import Intent
from agents.models import Role, Task
from agents.queries.access import role_in
from agents.refusals import Forbidden


def start_demo(user: User) -> Task:
    """Start the demo task. Its model's replies are replayed, and all else about it is real."""
    if role_in(user, None) < Role.DEVELOPER:
        raise Forbidden("You may not start tasks: ask an admin for the developer role.")
    path = settings.DAEDALUS_HOME / "sample" / "splitbill"
    create_repository_once(path, SAMPLE)
    repository = register_repository(path, is_sample=True)
    return create_task(user, repository, demo_task(), Intent.CODE, is_demo=True)
