"""The real Claude Code, Codex, Gemini CLI and opencode, as pinned in .ci/agents.

Each runs as an ordinary user in bubblewrap: with loopback alone, a home and an /etc of its own, no
inherited environment and a made-up key. No copy that is installed on the machine is ever used.
"""

import json
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import programs, terminal_model, trees
from tests.support.ddl_project import DDL, Project

REPOSITORY = Path(__file__).parents[2]
MODULES = REPOSITORY / ".ci/agents/node_modules"
PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"
PROGRAMS = {
    "claude": MODULES / f"@anthropic-ai/claude-code-{PLATFORM}/claude",
    "codex": MODULES / "@openai/codex/bin/codex.js",
    "gemini": MODULES / "@google/gemini-cli/bundle/gemini.js",
    "opencode": MODULES / f"opencode-{PLATFORM}/bin/opencode",
}
URL = f"http://127.0.0.1:{terminal_model.PORT}"
KEY = "made-up-key"
ENVIRONMENT = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "SCRIPTED_KEY": KEY,
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_API_KEY": KEY,
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
}
CODEX_SETTINGS = f"""\
model = "gpt-6.2-sol"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},
    "privacy": {"usageStatisticsEnabled": False},
}
OPENCODE_SETTINGS = {
    "model": "scripted/large",
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {"large": {}, "small": {}},
        }
    },
}
OPENCODE_PACKAGES = {"dependencies": {"@opencode-ai/plugin": "*"}}
HEADLESS = {
    "claude": ["--dangerously-skip-permissions", "-p"],
    "codex": ["exec", "--sandbox", "danger-full-access", "--skip-git-repo-check"],
    "gemini": ["--yolo", "-p"],
    "opencode": ["run"],
}


def shell(agent, command):
    """The call by which a model has this agent run a command."""
    return {
        "claude": ["Bash", {"command": command}],
        "codex": ["exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"],
        "gemini": ["run_shell_command", {"command": command}],
        "opencode": ["bash", {"command": command, "description": "A step"}],
    }[agent]


def write(agent, path, line):
    """The call by which a model has this agent's edit tool create a file."""
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
    return {
        "claude": ["Write", {"file_path": path, "content": f"{line}\n"}],
        "codex": ["exec", f"text(await tools.apply_patch({json.dumps(patch)}))"],
        "gemini": ["write_file", {"file_path": path, "content": f"{line}\n"}],
        "opencode": ["write", {"filePath": path, "content": f"{line}\n"}],
    }[agent]


def delegation(agent):
    """The turns in which a model hands a task to a subagent, and waits for it."""
    task = terminal_model.SUBAGENT_TASK
    named = {"description": "A part", "prompt": task}
    calls = {
        "claude": [["Agent", named | {"run_in_background": False}]],
        "codex": [
            [
                "collaboration.spawn_agent",
                {"task_name": "a", "message": task, "fork_turns": "none"},
            ],
            ["collaboration.wait_agent", {"timeout_ms": 120_000}],
        ],
        "gemini": [["invoke_agent", {"agent_name": "generalist", "prompt": task}]],
        "opencode": [["task", named | {"subagent_type": "general"}]],
    }
    return [[call] for call in calls[agent]]


class AgentProject(Project):
    """A project whose `ddl` commands run in the sandbox, with the four agents on PATH."""

    def __init__(self, scratch):
        if not all(program.exists() for program in PROGRAMS.values()):
            programs.unavailable("the agents are not installed: run .ci/agents/install")
        programs.require("bwrap")
        super().__init__(scratch)
        self.etc = scratch / "etc"
        self.model = scratch / "model"
        self.user_id = 1000
        for name in ("bash", "env", "node", "uname", "grep", "head", "mkdir"):
            (self.bin / name).symlink_to(shutil.which(name))
        for name, program in PROGRAMS.items():
            (self.bin / name).symlink_to(program)
        self.environment |= ENVIRONMENT | {"SHELL": str(self.bin / "bash")}
        # Codex wants its home outside the temporary directory.
        self.environment["TMPDIR"] = "/var/tmp"
        account = f"user:x:{self.user_id}:{self.user_id}::{self.home}:{self.bin}/bash\n"
        trees.write(self.etc, {"passwd": account, "hosts": "127.0.0.1 localhost\n"})
        self.script()
        settings = {
            ".codex/config.toml": CODEX_SETTINGS,
            ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
            ".config/opencode/opencode.json": json.dumps(OPENCODE_SETTINGS),
            # As after a first start online. Without these, opencode waits for the npm registry.
            ".config/opencode/node_modules/.keep": "",
            ".config/opencode/package-lock.json": json.dumps({"packages": {"": OPENCODE_PACKAGES}}),
        }
        trees.write(self.home, settings)

    def command(self, arguments):
        return self.sandboxed([DDL, *arguments])

    def sandboxed(self, command):
        node = Path(shutil.which("node")).resolve()
        shown = ["/usr", "/bin", "/lib", "/lib64", node, sys.base_prefix, sys.prefix, REPOSITORY]
        return [
            *(shutil.which("bwrap"), "--unshare-all", "--unshare-user", "--die-with-parent"),
            *("--uid", self.user_id, "--gid", self.user_id, "--cap-drop", "ALL"),
            *("--proc", "/proc", "--dev", "/dev", "--bind", self.etc, "/etc"),
            *("--tmpfs", "/tmp", "--tmpfs", "/var/tmp"),
            *(word for path in shown for word in ("--ro-bind-try", path, path)),
            *("--bind", self.scratch, self.scratch),
            *(sys.executable, "-I", terminal_model.__file__, self.model, *command),
        ]

    def in_sandbox(self, *command):
        words = list(map(str, self.sandboxed(command)))
        options = {"cwd": self.root, "env": self.environment, "input": "", "text": True}
        return subprocess.run(words, stdout=subprocess.PIPE, check=True, **options)

    def run(self, agent, turns, *arguments, subagent=(), **options):
        """A headless run, with every permission, in which the model makes these calls."""
        self.script(*turns, subagent=subagent)
        command = [agent, *HEADLESS[agent], terminal_model.MAIN_TASK, *arguments]
        return self.ddl("run", "--", *command, **options)

    def checkpoint_before(self, words):
        (found,) = (entry["id"] for entry in self.log() if words in entry["label"])
        return found

    def script(self, *turns, subagent=()):
        """Set the model's next replies, and forget its requests so far."""
        scripts = {"turns.json": json.dumps(turns), "subagent-turns.json": json.dumps(subagent)}
        trees.write(self.model, scripts | {"requests.jsonl": ""})

    def requests(self):
        lines = (self.model / "requests.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]
