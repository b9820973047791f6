"""A real installation makes the fix, on its quick or its full route."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from websockets.sync.client import connect

from benchmarks.peers import fix
from benchmarks.peers.runs import Call, Run
from benchmarks.speed.installations import steps_of
from tests.support.model_server import Answer, ModelServer, Request, call, say
from tests.support.repositories import commit_files, git
from tests.support.server import AT_REST, Api, Server
from tests.support.team import approve, finish, role_of, run

_MODEL = "gpt-5.2"  # On chat completions, as opencode is.
_SETUP_SECONDS = 600
_FOR_SETUP = re.compile(r"PIP_.*|UV_.*|SSL_CERT_.*|(?i:https_proxy|no_proxy)")


@dataclass
class Script:
    """Every role but the coder answers at once, without reading a file."""

    reply_seconds: float = 0
    calls: list[Call] = field(default_factory=list)

    def __call__(self, request: Request) -> Answer:
        asked, role = time.time(), role_of(request) if request.tools else "summary"
        time.sleep(self.reply_seconds)
        self.calls.append(Call(request.body, asked, time.time(), role))
        turn = sum(message["role"] == "assistant" for message in request.messages)
        if role == "coder":
            turns = [*map(run, fix.COMMANDS), finish(fix.SUMMARY, fix.MESSAGE)]
            assert turn < len(turns), f"The fix came back: {request.messages[-1]}"
            return turns[turn]
        answers = {
            "summary": say("A library that signs data."),
            "planner": call("submit_plan", items=[fix.ITEM]),
            "documenter": finish("The docs need no change."),
        }
        return answers.get(role, approve())


@dataclass
class Installation:
    server: Server
    api: Api
    script: Script
    repository: Path

    def run(self, route: str, reply_seconds: float) -> Run:
        # On a new commit, so that no context, baseline or test result of an earlier task serves.
        readme = (self.repository / "README.md").read_text()
        commit_files(self.repository, {"README.md": f"{readme}\n"})
        self.script.reply_seconds, self.script.calls = reply_seconds, []
        began = time.time()
        task = self.api.submit(fix.REQUEST, **({} if route == "full" else {"route": route}))
        ready = self._wait_for_approval(task)
        approvals, status = self.api.approve_all(task)
        assert (len(approvals), status["phase"]) == (1, "complete"), status
        fix.require_made(git(self.repository, "diff", "main", status["branch"]), route)
        tests = "SELECT outcome FROM agents_check WHERE task_id = %s AND kind = 'test'"
        assert self.server.query(tests, task) == [("passed",)], self.api.logs(task)
        steps = [
            (name, started - began, finished - began)
            for name, started, finished in steps_of(self.server, task)
            if started < ready
        ]
        return Run(self.script.calls, ready - began, steps)

    def _wait_for_approval(self, task: int) -> float:
        """The time at which a page first hears of a change to approve."""
        url = f"{self.server.url.replace('http', 'ws', 1)}/ws?task={task}"
        headers = {"Authorization": f"Token {self.api.token}"}
        with connect(url, additional_headers=headers, proxy=None) as socket:
            while True:
                news = json.loads(socket.recv(_SETUP_SECONDS))
                if news["type"] == "status":
                    if news["pending_approval"]:
                        return time.time()
                    assert news["phase"] not in AT_REST, self.api.logs(task)[-3:]


@contextmanager
def installation(folder: Path, source: Path) -> Iterator[Installation]:
    folder.mkdir()
    repository, script = fix.check_out(source, folder / "itsdangerous"), Script()
    with ModelServer(script) as model:
        chosen = {"TARGET_REPO_PATH": repository, "DAEDALUS_MODEL": _MODEL}
        chosen |= {name: value for name, value in os.environ.items() if _FOR_SETUP.fullmatch(name)}
        server = Server(folder / "server", model.environment() | chosen)
        try:
            api = server.add_user()
            yield Installation(server.start(), api, script, repository)
        finally:
            server.kill()
