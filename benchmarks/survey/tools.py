"""Runs real tasks whose agents use every tool. A tool's cost is its whole turn, or for one that
ends a turn, all that follows until the next call to a model."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.actions.questions import answer_question
from agents.engine.workers.step_functions import import_steps
from agents.features.fabrications.definitions import BUILT_IN
from agents.features.mcp.actions import save_server
from agents.features.mcp.models import McpServer
from agents.harness.tool_server import CALL_TOOL
from agents.harness.tools.tool import Tool
from agents.models import Repository, Task
from benchmarks.large_repository import make_large_repository
from benchmarks.survey.costs import Cost, Timing, left_out
from benchmarks.survey.sizes import Size
from tests.agents.features.fetching.servers import page
from tests.support.fabrications import approved, fabricate
from tests.support.mcp_server import TOKEN, TOOLS, Tracker
from tests.support.model_server import Answer, Request, call, calls
from tests.support.repositories import commit_files, git
from tests.support.site import Site
from tests.support.team import SUBTRACT, Team, finish, item, role_of, run, write

_COMMANDS = "setup: 'true'\nlint: 'true'\nbuild: 'true'\ntest: 'true'\n"
_LONG = "tables.py"
_MORE_THAN_OFFERED = 45  # Of added tools, so that an agent has to look them up.


def source(lines: int) -> str:
    return "".join(f"rate_{n} = scale({n}, 'unit {n}')\n" for n in range(lines))


def make_history(path: Path, size: Size) -> Path:
    make_large_repository(path, size.files)
    head = commit_files(path, {".daedalus.yml": _COMMANDS, _LONG: source(size.lines)})
    commits = (
        f"commit refs/heads/main\ncommitter Owner <owner@example.org> {1_700_000_000 + n} +0000\n"
        f"data <<END\nNote {n}\nEND\n{'' if n else f'from {head}'}\n".replace("\n\n", "\n")
        + f"M 100644 inline notes/{n % 20}.md\ndata <<END\nNote {n}\nEND\n"
        for n in range(size.commits)
    )
    importer = ["git", "-C", path, "fast-import", "--quiet"]
    subprocess.run(importer, input="".join(commits), text=True, check=True)
    git(path, "reset", "--quiet", "--hard")
    return path


def _defined_tools() -> set[str]:
    """The tools that the steps' modules define, even those that no task here is offered."""
    import_steps()
    ours = [each for name, each in sys.modules.items() if name.startswith(("agents", "research"))]
    values = [value for module in ours for value in vars(module).values()]
    values += [each for value in values if type(value) is tuple for each in value]
    names = {each.name for each in values if issubclass(type(each), Tool)} | set(BUILT_IN)
    return names - {CALL_TOOL.name}  # It only passes an outside agent's call on to another tool.


class Agents:
    """Plays every role. The coder and the researcher go through a list of replies."""

    def __init__(self, site: Site, size: Size, tracker: Tracker, docs: Any) -> None:
        self._site, self._size, self._tracker, self._docs = site, size, tracker, docs
        self._costs: dict[str, Timing] = {}
        self._open: tuple[str, Cost] | None = None

    def code(self, repository: Repository, user: Any) -> Task:
        """A task at its gate, with a large change and a long conversation."""
        size, tracker, docs = self._size, self._tracker, self._docs
        docs.pages["/guide"] = page("".join(f"<p>Rule {n}" for n in range(size.lines)))
        Repository.objects.filter(pk=repository.pk).update(fetch_hosts=docs.host)
        added = _MORE_THAN_OFFERED + size.rows // 5
        tracker.tools = [*TOOLS, *(TOOLS[1] | {"name": f"list_{n}"} for n in range(added))]
        for number in range(added):
            approved(self._site.admin, repository, name=f"count_lines_{number}")
        fields = {"url": tracker.url, "token": TOKEN, "safe_tools": ["search"]}
        save_server(self._site.admin, McpServer.objects.get(name="tracker").pk, fields)
        each = size.lines // size.changed_files
        parts = f"for n in $(seq {size.changed_files}); do head -{each} {_LONG} > part$n.py; done"
        replies = [
            write("subtract.py", SUBTRACT),
            call("ask_human", question="Which unit?"),
            calls(*(write("notes.txt", f"{n}\n") for n in range(size.checkpoints))),
            call("read_file", path=_LONG, offset=size.lines // 2),
            call("list_files"),
            call("search_in_repo", pattern=r"def \w+_parcel"),
            call("edit_file", path=_LONG, old="rate_10 =", new="rate_ten ="),
            write("written.py", source(size.lines // 10)),
            call("delete_file", path="notes.txt"),
            run(f"{parts}; cat {_LONG}"),
            call("git", args=["log", "--stat", "-100"]),
            fabricate(name="measure"),
            call("measure", path=_LONG),
            call("find_tools", query="lines"),
            call("fetch_url", url=f"{docs.url}/guide"),
            call("find_mcp_tools", query="mcp__tracker__search"),
            call("mcp__tracker__search", text="parcels"),
        ]
        team = Team([item("Add subtract")])
        task = self._work(self._site.submit(self._script(team, replies), user=user))
        answer_question(user, task.pk, None, "Metres.")
        return self._work(task)

    def research(self, user: Any) -> Task:
        replies = [
            call("git_log", code="rate_10 ="),
            call("git_blame", path=_LONG),
            call("git_show", commit="HEAD"),
            call("finish", summary=f"It is set in {_LONG}:2."),
        ]
        script = self._script(Team([], intent="research"), replies)
        return self._work(self._site.submit(script, "The second rate, and its origin", user=user))

    def timings(self) -> Iterator[Timing]:
        yield from self._costs.values()
        offered = {name for request in self._site.model.requests for name in request.tools}
        # Of the tools that servers and people add, one of each stands for all.
        own = {name for name in offered if not name.startswith(("mcp__", "count_lines"))}
        yield from left_out("tool", own | _defined_tools(), self._costs)

    def _script(self, team: Team, replies: list[Answer]) -> Any:
        def script(request: Request) -> Answer:
            self._close(request.messages[-1])
            if role_of(request) == "coder" or "git_log" in request.tools:
                answer = replies.pop(0) if replies else finish()
            else:
                answer = team(request)
            if len(answer.calls) == 1:
                self._open = answer.calls[0][0], Cost.so_far()
            return answer

        return script

    def _work(self, task: Task) -> Task:
        task = self._site.work(task)
        self._close({"content": ""})
        assert not task.error, task.error
        return task

    def _close(self, result: dict[str, Any]) -> None:
        """Note the cost of the last reply's tool. Of several uses, the dearest counts."""
        opened, self._open = self._open, None
        if not opened:
            return
        name, cost = opened[0], opened[1].until_now()
        known = self._costs.get(name)
        if result["content"].startswith("Error"):
            self._costs[name] = Timing("tool", name, None, result["content"][:200])
        elif not known or (known.cost and known.cost.cpu_seconds < cost.cpu_seconds):
            self._costs[name] = Timing("tool", name, cost)
