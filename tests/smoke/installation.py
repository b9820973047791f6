"""A throwaway installation for the smoke test, and its way through one task."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from agents.adapters.sandbox.availability import bubblewrap_problem
from agents.adapters.sandbox.engine import engine_host
from agents.disk import remove_tree
from tests.support.repositories import make_repository
from tests.support.server import AT_REST, Api, Server
from tests.support.waiting import wait_until

_TASK_SECONDS = 900
_MOST_APPROVALS = 6


class Failed(Exception):
    pass


@contextmanager
def installation(settings, email=""):
    """Yields a running server and its admin's client. It has no settings but these."""
    directory = Path(tempfile.mkdtemp(prefix="daedalus-smoke-"))
    try:
        own = {
            "HOME": directory,  # Cloud SDKs and git find credentials under the user's.
            "TARGET_REPO_PATH": make_repository(directory / "calc"),
            "SETUP_COMMAND": "",
            "TEST_COMMAND": "python3 -m unittest discover",
            "SANDBOX": "docker" if bubblewrap_problem() else "bubblewrap",
        }
        settings = own | settings
        if settings["SANDBOX"] in ("auto", "docker"):
            settings["DOCKER_HOST"] = engine_host()
        server = Server(directory, settings)
        (directory / "repos.yaml").write_text("repos: []\n")
        server.command("user", "add", "admin", "--role", "admin", "--email", email)
        api = Api(server.url, server.command("token", "admin").stdout.strip())
        try:
            yield server.start(workers=1), api
        finally:
            if server.process:
                server.stop()
    finally:
        remove_tree(directory)


def at_rest(api, task):
    def status():
        found = api.status(task)
        return found if found["phase"] in AT_REST else None

    return wait_until(status, "the task", seconds=_TASK_SECONDS, every=0.5)


def at_gate(api, task):
    status = at_rest(api, task)
    if not status["pending_approval"]:
        raise Failed(why_it_ended(status))
    return status


def completed(api, task):
    """Approves each change, and returns the last status."""
    status = at_gate(api, task)
    for _ in range(_MOST_APPROVALS):
        api.post("/api/approve", approved=True, approval_id=status["pending_approval"]["id"])
        status = at_rest(api, task)
        if status["phase"] == "complete":
            return status
        if not status["pending_approval"]:
            break
    raise Failed(why_it_ended(status))


def why_it_ended(status):
    return status["error"] or status["question"] or f"The task ended as {status['phase_label']}."
