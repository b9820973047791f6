"""A real agent program makes the fix, headless and with every permission."""

import json
import shutil
from pathlib import Path

from benchmarks.peers import fix
from benchmarks.peers.runs import Call, Run
from tests.support import trees
from tests.support.repositories import git
from tests.support.terminal_agents import HEADLESS, AgentProject, shell

TITLES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "opencode": "opencode",
    "gemini": "Gemini CLI",
}


class Program:
    def __init__(self, name: str, folder: Path, source: Path) -> None:
        folder.mkdir()
        self.name, self.title, self.project = name, TITLES[name], AgentProject(folder)
        (self.project.bin / "sed").symlink_to(shutil.which("sed"))
        fix.check_out(source, self.project.root)

    def run(self, reply_seconds: float) -> Run:
        project = self.project
        git(project.root, "reset", "--quiet", "--hard")
        project.script(*([shell(self.name, command)] for command in fix.COMMANDS))
        trees.write(project.model, {"reply-seconds": str(reply_seconds)})
        project.in_sandbox(
            "sh", "-c", '"$@" 2>&1', "sh", self.name, *HEADLESS[self.name], fix.REQUEST
        )
        fix.require_made(git(project.root, "diff"), self.title)
        ran = json.loads((project.model / "run.json").read_text())
        return Run([Call(**each) for each in ran["calls"]], ran["seconds"])
