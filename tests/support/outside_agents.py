"""Outside agents as a task's coder: the real programs, a small one of ours, and their model."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.support import programs, terminal_agents
from tests.support.model_server import Answer, call, say
from tests.support.team import Team, item

SMALL = "acp:small-agent"
LAST_WORDS = "I added **subtract**.\n\nCommit message: feat(calc): add subtract"
_NODE = terminal_agents.MODULES.with_name("node22") / "bin"
_REAL = {
    "claude-agent-acp": terminal_agents.MODULES / ".bin/claude-agent-acp",
    "codex-acp": terminal_agents.MODULES / ".bin/codex-acp",
    "gemini": terminal_agents.PROGRAMS["gemini"],
    "opencode": terminal_agents.PROGRAMS["opencode"],
}


def with_small_agent(folder, search_path):
    """The search path with our own program, and the Python that has its library."""
    folder.mkdir(parents=True)
    source = Path(__file__).with_name("acp_agent.py").read_text()
    (folder / "small-agent").write_text(f"#!{sys.executable}\n{source}")
    (folder / "small-agent").chmod(0o755)
    return os.pathsep.join([str(folder), search_path, str(Path(sys.executable).parent)])


def with_real_agents(folder, search_path):
    """The search path with the pinned programs first, so that no other copy is ever started."""
    if not all(program.exists() for program in _REAL.values()):
        programs.unavailable("the agents are not installed: run .ci/agents/install")
    programs.require("bwrap")
    folder.mkdir(parents=True)
    node = shutil.which("node", path=os.pathsep.join([str(_NODE), search_path]))
    for name, program in (_REAL | {"node": Path(node)}).items():
        (folder / name).symlink_to(program.resolve())
    return os.pathsep.join([str(folder), search_path])


def sh(command, **options):
    return call("sh", command=command, **options)


def shell(agent, command):
    name, arguments = terminal_agents.shell(agent, command)
    return Answer(calls=((name, arguments if agent == "codex" else json.dumps(arguments)),))


def is_outside(request):
    return "which hands in the files as they are" in request.text


def has_heard(request, words):
    return words in json.dumps(request.body)


class Outside:
    """A team whose coder is an outside agent. `coder` maps its requests to answers."""

    def __init__(self, coder, *items, **options):
        self.coder = coder
        self.team = Team([item(each) for each in items or ["Add subtract"]], **options)
        self.requests = []

    def __call__(self, request):
        if not request.tools:  # A side call, such as for the session's title.
            return say("A title")
        if not is_outside(request):
            return self.team(request)
        self.requests.append(request)
        return self.coder(request) or say(LAST_WORDS)


def steps(**answers):
    """A coder that gives the first answer whose name its conversation does not hold yet."""
    return lambda request: next(
        (answer for name, answer in answers.items() if not has_heard(request, name)), None
    )
