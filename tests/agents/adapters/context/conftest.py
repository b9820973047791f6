import os
import subprocess

import pytest

from agents.adapters.context.loader import inspect_repository


@pytest.fixture
def root(tmp_path):
    path = tmp_path / "repository"
    path.mkdir()
    return path


@pytest.fixture
def inspect(root):
    """Adds these files to the repository, and inspects it."""

    def add_and_inspect(files):
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return inspect_repository(root)

    return add_and_inspect


@pytest.fixture
def run_with(root, tmp_path):
    """Runs a detected command in a real shell, with these scripts as its programs."""

    def run(command, **scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        variables = {"PATH": f"{tmp_path}:{os.defpath}", "TMPDIR": str(tmp_path)}
        return subprocess.run(
            ["sh", "-c", command], cwd=root, env=variables, capture_output=True, text=True
        )

    return run
