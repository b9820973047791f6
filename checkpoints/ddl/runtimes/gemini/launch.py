"""Adds our hook to Gemini CLI as an extension, since it takes none from arguments or variables."""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runs import Launch, merge_settings, read_settings
from checkpoints.ddl.runtimes import command_line, gemini, queries
from checkpoints.ddl.text import note
from checkpoints.store.files import write_whole

# Gemini hides other variables from hooks when it is set to redact the environment.
HOOK_VARIABLE = "GEMINI_CLI_DDL_HOOK"
DESCRIPTION = "Checkpoints before edits and commands under `ddl run`. Does nothing elsewhere."
EXTENSION = {
    "gemini-extension.json": {"name": gemini.NAME, "version": "1", "description": DESCRIPTION},
    "hooks/hooks.json": gemini.settings(f'eval "${HOOK_VARIABLE}"'),
}
EXTENSIONS = "-e --extensions"
SANDBOX = "-s --sandbox"
# Options that a resumed session keeps.
REPEATED = {
    **dict.fromkeys(["-m --model", "--approval-mode", EXTENSIONS, "--include-directories"], 1),
    **dict.fromkeys(["--policy", "--admin-policy", "--allowed-tools"], 1),
    **dict.fromkeys(["-y --yolo", SANDBOX, "--skip-trust", "--screen-reader"], 0),
    "--allowed-mcp-server-names": 1,
}
HEADLESS = {"-p --prompt": 1}
SYSTEM_FOLDER = (
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)


def add_hook(launch: Launch) -> str:
    launch.repeated = command_line.only(launch.arguments, REPEATED)
    launch.headless = ["--prompt"] if command_line.only(launch.arguments, HEADLESS) else []
    launch.environment[HOOK_VARIABLE] = launch.hook_command("gemini")
    others, chosen = command_line.take(launch.arguments, EXTENSIONS)
    if chosen:  # Gemini then loads only the named extensions.
        names = [name for name in chosen if name != "none"]
        launch.arguments = [f"--extensions={','.join([*names, gemini.NAME])}", *others]
    try:
        _install()
    except OSError as error:
        return f"its extension cannot be written to {extension_directory()} ({error.strerror})"
    return _setting_against_hooks(launch) or _extension_problem(launch, named=bool(chosen))


def extension_directory() -> Path:
    return _own_directory() / "extensions" / gemini.NAME


def remove_extension() -> bool:
    """Remove ddl's Gemini extension. Returns whether there was one."""
    if ours := _is_ours():
        shutil.rmtree(extension_directory())
    return ours


def _own_directory() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _is_ours() -> bool:
    hooks = extension_directory() / "hooks/hooks.json"
    return hooks.is_file() and HOOK_VARIABLE.encode() in hooks.read_bytes()


def _install() -> None:
    directory = extension_directory()
    if (directory / "gemini-extension.json").exists() and not _is_ours():
        raise FileExistsError(0, "another extension has that name")
    written = []
    for name, document in reversed(EXTENSION.items()):  # Gemini loads it once it has a manifest.
        path, content = directory / name, f"{json.dumps(document, indent=2)}\n".encode()
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(str(path), content)
            written.append(name)
    if written:
        note(
            f"Wrote {' and '.join(written)} in {directory}: an extension that adds the hook under "
            "`ddl run`, and does nothing elsewhere. `ddl config unhook gemini` removes it."
        )


def _setting_against_hooks(launch: Launch) -> str:
    system = os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{SYSTEM_FOLDER}/settings.json"
    defaults = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
    settings: dict[str, Any] = {"hooksConfig": {}, "tools": {}}
    for file in (  # Lowest precedence first.
        Path(defaults) if defaults else Path(system).with_name("system-defaults.json"),
        _own_directory() / "settings.json",
        Path(launch.state.root, gemini.SETTINGS_FILE),
        Path(system),
    ):
        with contextlib.suppress(DdlError):
            settings = merge_settings(settings, read_settings(file))
    hooks = settings["hooksConfig"] or {}
    if hooks.get("enabled") is False or gemini.NAME in hooks.get("disabled", []):
        return '"hooksConfig" in Gemini\'s settings switches it off'
    chosen = command_line.only(launch.arguments, {SANDBOX: 0})
    sandbox = os.environ.get("GEMINI_SANDBOX") or chosen or (settings["tools"] or {}).get("sandbox")
    if isinstance(sandbox, dict):
        sandbox = sandbox.get("enabled")
    if sandbox and sandbox not in ("0", "false", ["--sandbox=false"]):
        return "Gemini's sandbox keeps hooks from reaching ddl"
    return ""


def _extension_problem(launch: Launch, named: bool) -> str:
    # The list comes on stderr, after any warnings.
    said = queries.output(launch, ["extensions", "list", "-o", "json"], with_stderr=True)
    listing = "[" + f"\n{said.decode(errors='replace')}".partition("\n[\n")[2]
    with contextlib.suppress(ValueError, LookupError, TypeError):
        for extension in json.JSONDecoder().raw_decode(listing)[0]:
            if extension["name"] == gemini.NAME and extension["hooks"]:
                if named or extension["isActive"]:
                    return ""
                return "its extension is disabled, which `gemini extensions enable ddl` undoes"
    return "Gemini does not load its extension, as when a policy allows only some"
