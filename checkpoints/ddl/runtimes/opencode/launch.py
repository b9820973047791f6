"""Adds our plugin to opencode for one run, through the variable that holds inline settings."""

import json
import os

from checkpoints.ddl.runs import Launch, merge_settings, read_settings
from checkpoints.ddl.runtimes import command_line, opencode, queries

SETTINGS_VARIABLE = "OPENCODE_CONFIG_CONTENT"
# Options that a resumed session keeps.
REPEATED = {"-m --model": 1, "--agent": 1, "--auto": 0, "--pure": 0}
HEADLESS = {"--variant": 1, "--dir": 1}
OTHER_VALUES = {"--log-level": 1, "--prompt": 1, "-s --session": 1, "--port": 1, "--hostname": 1}


def add_hook(launch: Launch) -> str:
    arguments = launch.arguments
    subcommand = command_line.operands(arguments, REPEATED | HEADLESS | OTHER_VALUES)[:1]
    launch.repeated = command_line.only(arguments, REPEATED)
    if subcommand == ["run"]:
        launch.headless = ["run", *command_line.only(arguments, HEADLESS)]

    mark = launch.directory / "loaded"
    ours = opencode.settings(launch.hook_command("opencode"), mark=str(mark))
    own = read_settings(os.environ.get(SETTINGS_VARIABLE) or "{}", SETTINGS_VARIABLE)
    launch.environment[SETTINGS_VARIABLE] = json.dumps(merge_settings(own, ours))

    if "--pure" in launch.repeated:
        return "--pure switches opencode's plugins off"
    if subcommand == ["attach"] or command_line.only(arguments, {"--attach": 1}):
        return "the tools run in an opencode server that ddl did not start"
    if problem := launch.outside([*subcommand, *command_line.take(arguments, "--dir")[1]]):
        return problem
    queries.output(launch, ["debug", "config"])  # This loads the plugins.
    return "" if mark.exists() else "opencode does not load its plugin, as with OPENCODE_PURE set"
