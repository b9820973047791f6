"""`ddl init`, `where` and `config`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from checkpoints.ddl import retention, runtimes
from checkpoints.ddl.config import INITIAL, Config
from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runs import hook_command
from checkpoints.ddl.runtimes.gemini.launch import extension_directory, remove_extension
from checkpoints.ddl.state import State, ancestors, working_directory
from checkpoints.ddl.text import note, say
from checkpoints.store.files import write_whole
from checkpoints.store.flushing import make_directories


def init(here: bool) -> int:
    cwd = working_directory()
    state = State(cwd if here else next(filter(_is_root, ancestors(cwd)), cwd))
    existed = state.exists()
    _initialize(state, cwd)
    if existed:
        say(f"{state.root} is already initialized. Its rules are in {state.config_file}.")
        return 0
    say(f"Initialized {state.root}. Its checkpoints will be kept in {state.directory}.")
    say("Next: `ddl run -- claude` starts an agent under protection, `ddl save` checkpoints now.")
    return 0


def find_or_initialize() -> State:
    """For `ddl run`: a checkout that nothing protects yet is initialized on the way."""
    cwd = working_directory()
    roots = [State(folder) for folder in ancestors(cwd) if _is_root(folder)]
    # A worktree stands for itself, also when it lies inside the checkout that it belongs to.
    chosen = [state for state in roots if state.exists() or _is_worktree(state.root)] or roots
    if chosen and not chosen[0].exists():
        _initialize(chosen[0], cwd)
        note(f"Initialized {chosen[0].root}, with checkpoints in {chosen[0].directory}.")
    return State.find()


def _initialize(state: State, cwd: str) -> None:
    _check_root(state, cwd)
    make_directories(state.directory)
    if not os.path.exists(state.config_file):
        write_whole(state.config_file, (json.dumps(INITIAL, indent=2) + "\n").encode())
    if not state.exists():
        retention.mark_done(state)
        write_whole(state.root_file, os.fsencode(state.root))


def where() -> int:
    state = State.find()
    say(f"Repo root:        {state.root}")
    say(f"State id:         {state.id}")
    say(f"State directory:  {state.directory}")
    say(f"Config:           {state.config_file}")
    say(f"Checkpoint store: {state.store_directory}")
    say(f"Runs:             {state.runs_directory}")
    return 0


def config(action: str, agent: str | None) -> int:
    if (action in ("hook", "unhook")) != bool(agent):
        agents = "|".join(runtimes.NAMES)
        raise DdlError(f"Usage: ddl config [path | edit | hook AGENT | unhook AGENT], for {agents}")
    if agent and action == "unhook":
        return _unhook(agent)
    if agent:
        runtime = runtimes.load(agent)
        note(f"To hook {agent} without `ddl run`, merge this into {runtime.SETTINGS_FILE}:")
        print(json.dumps(runtime.settings(hook_command(agent, [])), indent=2))
        return 0
    path = State.find().config_file
    if action == "path":
        print(path)
    elif action == "edit":
        _edit(path)
    else:
        print(json.dumps(Config(path).values, indent=2))
    return 0


def _is_root(folder: str) -> bool:
    return State(folder).exists() or os.path.lexists(f"{folder}/.git")


def _is_worktree(folder: str) -> bool:
    link = Path(folder, ".git")  # It names `REPOSITORY/worktrees/NAME`.
    return link.is_file() and link.read_bytes().split(b"/")[-2:-1] == [b"worktrees"]


def _unhook(agent: str) -> int:
    runtimes.load(agent)  # Refuses an unknown name.
    if agent == "gemini" and remove_extension():
        say(f"Removed {extension_directory()}.")
    else:
        say(f"Nothing to remove: ddl has written nothing to the settings of {agent}.")
    return 0


def _check_root(state: State, cwd: str) -> None:
    if state.root in ancestors(os.path.realpath(Path.home())):
        fix = (
            "run `ddl init` in a project's folder"
            if cwd in ancestors(os.path.realpath(Path.home()))
            else f"it is the nearest git repository, so use `ddl init --here` for {cwd} alone"
        )
        raise DdlError(f"Refusing {state.root}, which holds your whole home directory: {fix}.")
    if state.relative(state.directory):
        raise DdlError(
            f"Checkpoints would be kept in {state.directory}, inside the folder that they "
            "protect: set DAEDALUS_HOME to a folder outside it."
        )


def _edit(path: str) -> None:
    editor = os.environ.get("EDITOR") or os.environ.get("VISUAL")
    if not editor and not sys.stdin.isatty():
        raise DdlError(f"EDITOR is not set: set it, or open {path} yourself.")
    # Through the shell, as git does it: EDITOR may hold arguments.
    if code := subprocess.call(f"{editor or 'vi'} {shlex.quote(path)}", shell=True):
        raise DdlError(f"The editor ended with code {code}: check EDITOR, or open {path} yourself.")
    Config(path)
