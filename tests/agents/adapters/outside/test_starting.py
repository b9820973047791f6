"""Starting a program that is a Node.js script."""

import subprocess

import pytest

from agents.adapters.outside.failures import describe_end
from agents.adapters.outside.launch import command_line
from agents.adapters.outside.programs import PROGRAMS


@pytest.fixture
def start(tmp_path):
    def start(agent, version):
        program = PROGRAMS[agent]
        node = f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || echo "ran $2"\n'
        for name, text in {"node": node, program.command[0]: "#!/usr/bin/env node\n"}.items():
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        command = command_line(program, [str(tmp_path)])
        return subprocess.run(command, capture_output=True, text=True)

    return start


def test_a_node_that_is_too_old_is_named_with_the_fix(start):
    done = start("codex", "v20.20.2")
    error = describe_end(PROGRAMS["codex"], done.returncode, done.stderr, in_image=False)

    assert done.stdout == ""
    assert str(error).startswith("Codex needs Node.js 22 or later: make that the `node` on the")


@pytest.mark.parametrize("version", ["v20.0.0", "v100.1.0", "unknown"])
def test_any_other_node_runs_the_program_with_its_arguments(start, version):
    done = start("gemini", version)

    assert (done.stdout, done.stderr) == ("ran --acp\n", "")
