"""What a sandbox sees of a program that an admin has named by its path."""

import pytest

from agents.adapters.outside.launch import showing
from agents.adapters.outside.programs import program_named
from agents.adapters.sandbox.sandbox import open_sandbox
from tests.support import trees


@pytest.fixture
def shown(tmp_path):
    names = ["tools/agent", "tools/agent.py", "tools/.env", "kit/bin/agent", "private/agent"]
    trees.write(tmp_path, dict.fromkeys(names, ""))
    plain = open_sandbox("bubblewrap", workspace=tmp_path / "work", hidden=[tmp_path / "private"])

    def shown(command):
        sandbox = showing(program_named(f"acp:{command.format(tmp_path)}"), plain)
        added = {*sandbox.toolchain.files, *sandbox.read_only} - {*plain.toolchain.files}
        return sorted(str(path.relative_to(tmp_path)) for path in added)

    return shown


@pytest.mark.parametrize(
    "command, paths",
    [
        ("{}/tools/agent", ["tools/agent"]),
        ("python3 {}/tools/agent.py", ["tools/agent.py"]),
        ("{}/kit/bin/agent", ["kit/bin"]),
        ("{}/tools/missing", []),
        ("{}/private/agent", []),
        ("agent {}/tools/.env", []),
    ],
)
def test_only_a_folder_of_programs_is_shown_whole(shown, command, paths):
    assert shown(command) == paths
