"""Claude Code's command line: adding our hook, and what to repeat when resuming."""

import contextlib
import shlex
from pathlib import Path
from typing import Any

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runs import Launch, merge_settings, read_settings
from checkpoints.ddl.runtimes import claude, command_line, queries
from checkpoints.ddl.runtimes.command_line import MANY
from checkpoints.ddl.state import working_directory

# Options that a resumed session keeps. The prompt and the choice of session belong to one run.
SWITCHES = (
    *("--allow-dangerously-skip-permissions", "--dangerously-skip-permissions", "--verbose"),
    *("--chrome", "--no-chrome", "--ide", "--strict-mcp-config", "--disable-slash-commands"),
    "--restricted",
)
VALUES = (
    *("--model", "--fallback-model", "--effort", "--agent", "--agents", "--permission-mode"),
    *("--system-prompt", "--system-prompt-file", "--plugin-dir", "--setting-sources"),
    *("--append-system-prompt", "--append-system-prompt-file"),
)
LISTS = (
    *("--add-dir", "--mcp-config", "--tools"),
    *("--allowedTools --allowed-tools", "--disallowedTools --disallowed-tools"),
)
REPEATED = dict.fromkeys(SWITCHES, 0) | dict.fromkeys(VALUES, 1) | dict.fromkeys(LISTS, MANY)
HEADLESS = {"-p --print": 0}
HOOKS_OFF = {"--bare": 0, "--safe-mode": 0}


def add_hook(launch: Launch) -> str:
    # Claude heeds only one `--settings`, so the user's go into ours.
    arguments, own = take_settings(launch.arguments, launch.state.root)
    settings = merge_settings(own, claude.settings(launch.hook_command("claude")))
    launch.arguments = ["--settings", launch.write_json("settings.json", settings), *arguments]
    launch.headless = command_line.only(arguments, HEADLESS)
    launch.repeated = command_line.only(arguments, REPEATED)
    if own:
        launch.repeated += ["--settings", launch.write_json("own-settings.json", own)]

    flags = command_line.only(arguments, HOOKS_OFF)
    if cause := " ".join(flags) or _setting_against_hooks(own, launch.state.root):
        return f"{cause} switches Claude's hooks off"
    if not _runs_hooks(launch):
        return "a managed policy or an environment variable switches Claude's hooks off"
    return ""


def take_settings(arguments: list[str], root: str) -> tuple[list[str], dict[str, Any]]:
    """Split off every `--settings`. Returns the other arguments, and the merged settings."""
    others, values = command_line.take(arguments, "--settings")
    own: dict[str, Any] = {}
    for value in map(str.strip, values):
        if not value:
            raise DdlError("--settings has no value: give it a file or JSON.")
        if value.startswith("{"):
            own = merge_settings(own, read_settings(value))
        else:
            here = Path(working_directory(), value)
            own = merge_settings(own, read_settings(here if here.exists() else Path(root, value)))
    return others, own


def _runs_hooks(launch: Launch) -> bool:
    """Whether Claude runs hooks from `--settings`, found by starting it with a trial hook."""
    mark = launch.directory / "loaded"
    hook = {"type": "command", "command": f": > {shlex.quote(str(mark))}"}
    trial = launch.write_json("trial.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    # With no other settings: the repository's hooks may not be trusted, and none should run twice.
    queries.output(launch, ["--init-only", "--setting-sources", "", "--settings", trial])
    return mark.exists()


def _setting_against_hooks(own: dict[str, Any], root: str) -> str:
    if "disableAllHooks" in own:
        return "disableAllHooks in --settings" if own["disableAllHooks"] else ""
    for file in (  # Highest precedence first.
        Path(root, ".claude/settings.local.json"),
        Path(root, ".claude/settings.json"),
        Path(claude.config_directory(), "settings.json"),
    ):
        with contextlib.suppress(DdlError, KeyError):
            return f"disableAllHooks in {file}" if read_settings(file)["disableAllHooks"] else ""
    return ""
