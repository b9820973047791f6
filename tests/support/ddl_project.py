"""A scratch project, with its own home, in which the real `ddl` program runs."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.support import trees

DDL = str(Path(sys.executable).with_name("ddl"))


class Project:
    def __init__(self, scratch):
        self.scratch = scratch
        self.root = scratch / "my project"
        self.home = scratch / "home dir"
        self.bin = scratch / "bin"
        for folder in (self.root, self.home, self.bin):
            folder.mkdir()
        # Only these programs are on PATH, so that no test can start a real agent.
        for name in ("git", "sh", "rm", "mv", "cat", "ls", "cp", "sleep", "true"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.add_program("python", f'exec "{sys.executable}" "$@"')
        self.environment = {
            "PATH": str(self.bin),
            "HOME": str(self.home),
            "DAEDALUS_HOME": str(self.home / "daedalus"),
            "CLAUDE_CONFIG_DIR": str(self.home / "claude"),
            "LC_ALL": "C.UTF-8",
        }

    def add_program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def command(self, arguments):
        return [DDL, *arguments]

    def start(self, *arguments, cwd=None, env=None, **options):
        return subprocess.Popen(
            list(map(str, self.command(arguments))),
            cwd=cwd or self.root,
            env=self.environment | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            **options,
        )

    def ddl(self, *arguments, code=0, stdin="", **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(stdin)
        assert process.returncode == code, out + err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def save(self, *arguments):
        return self.ddl("save", *arguments).stdout.strip()

    def log(self):
        return json.loads(self.ddl("log", "--json").stdout)

    def payload(self, tool, **arguments):
        return json.dumps({"cwd": str(self.root), "tool_name": tool, "tool_input": arguments})

    def hook(self, tool, code=0, agent="claude", **arguments):
        return self.ddl("hook", agent, stdin=self.payload(tool, **arguments), code=code)

    @property
    def state(self):
        (state,) = (self.home / "daedalus/repos").iterdir()
        return state

    def configure(self, retention=None, **checkpointing):
        document = {"checkpointing": checkpointing, "retention": retention or {}}
        (self.state / "config.json").write_text(json.dumps(document, indent=2))

    def write(self, files):
        trees.write(self.root, files)

    def text(self, name):
        return (self.root / name).read_text()

    def checkpoint_count(self):
        folder = self.state / "store/refs/snapshots"
        return len(os.listdir(folder)) if folder.exists() else 0


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
