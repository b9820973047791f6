"""The hooks of the last approved commit, ready to run on a change that cannot alter them."""

import json
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.utils.functional import cached_property

from agents.adapters.context.git_hooks import PACKAGE_KEYS, Hook, find_hooks, is_hook_setting
from agents.adapters.sandbox import Dependencies
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import split_paths
from agents.adapters.workspace.overlays import ChangedEntry, changed_entries, overlay, read_blob
from agents.flow.evidence.runs import CommandOnTree
from agents.flow.judging_files import PACKAGE, may_judge_changes
from agents.harness.environment import TaskEnvironment
from agents.harness.installer import SetupFailed
from agents.harness.step_context import StepContext
from agents.text.decoding import decoded

_INSTALL_LEFTHOOK = "lefthook version 2>/dev/null || pip install --quiet lefthook"
# Many hooks do nothing where CI is set. What one rewrites would be in a person's commit, and is not
# in ours, so it counts as a failure whose diff the coder gets.
_AS_GIT_WOULD = (
    'unset CI && PATH="$PWD/node_modules/.bin:$PATH"{tools} && staged=$(git write-tree) && '
    'sh -c {command} && git diff --exit-code "$staged"'
)
_LACKS_SOMETHING = re.compile(
    r"^.*(?:: command not found|(?:\d|sh): \S+: not found|\[ENOENT\]|spawn \S+ ENOENT"
    r"|Executable `.+` not found"
    r"|npm \S+ code (?:EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)|npx canceled due to .*)$",
    re.MULTILINE,
)


class CommittedHooks:
    def __init__(self, step: StepContext, env: TaskEnvironment) -> None:
        self._step, self._env, self._clone = step, env, env.clone
        self._approved = step.cursor.approved_commit
        self.variables = env.sandboxes.variables
        paths = split_paths(self._clone.run("ls-tree", "-r", "-z", "--name-only", self._approved))
        self._package = _json_object(self.read(PACKAGE)) if PACKAGE in paths else {}
        self.all = find_hooks(paths, lambda path: decoded(self.read(path)).text, self._package)

    def read(self, path: str) -> bytes:
        return read_blob(self._clone, f"{self._approved}:{path}") or b""

    def runnable(self, stage: str) -> list[Hook]:
        hooks = (hook for hook in self.all if hook.stage == stage and hook.command)
        return [hook for hook in hooks if not hook.is_switched_off(self.variables)]

    def command_for(self, hook: Hook, actor: str) -> CommandOnTree:
        installed = self._lefthook if hook.manager == "lefthook" else None
        tools = f":{shlex.quote(str(installed.virtualenv / 'bin'))}" if installed else ""
        command = _AS_GIT_WOULD.format(tools=tools, command=shlex.quote(hook.command))
        step, read_only = self._step, [installed.root] if installed else []
        on_tree = CommandOnTree(step, self._env, command, self._tree, step.cursor.setup, actor)
        return replace(on_tree, read_only=read_only, shown_as=hook.name)

    @cached_property
    def _tree(self) -> str:
        """The change's tree, without its edits to the hooks and their settings."""
        tree = self._step.cursor.change.tree
        back = changed_entries(self._clone, tree, self._approved)
        entries = [entry for entry in back if is_hook_setting(entry.path)]
        for entry in back:
            if entry.path == PACKAGE and not entry.is_deleted:
                entries += self._with_committed_keys(entry)
        return overlay(self._clone, tree, entries) if entries else tree

    def _with_committed_keys(self, entry: ChangedEntry) -> list[ChangedEntry]:
        changed = _json_object(read_blob(self._clone, entry.old_blob) or b"")
        if all(changed.get(key) == self._package.get(key) for key in PACKAGE_KEYS):
            return []
        package = {key: value for key, value in changed.items() if key not in PACKAGE_KEYS}
        package |= {key: self._package[key] for key in PACKAGE_KEYS if key in self._package}
        content = f"{json.dumps(package, indent=2)}\n".encode()
        return [
            replace(entry, new_blob=self._clone.text("hash-object", "-w", "--stdin", stdin=content))
        ]

    @cached_property
    def _lefthook(self) -> Dependencies | None:
        """An installed lefthook. None if the repository's set-up brings it, or installing fails."""
        if "lefthook" in json.dumps(self._package.get("devDependencies")):
            return None
        return install_tool(self._env, _INSTALL_LEFTHOOK, "", lambda files: None)


def judges_changes(clone: PrivateClone, entry: ChangedEntry) -> bool:
    """Whether this changed file alters how later changes are read or checked."""
    if entry.path != PACKAGE:
        return may_judge_changes(entry.path)
    old, new = (_json_object(read_blob(clone, b) or b"") for b in (entry.old_blob, entry.new_blob))
    return any(old.get(key) != new.get(key) for key in PACKAGE_KEYS)


def install_tool(
    env: TaskEnvironment, command: str, inputs: str, export: Callable[[Path], None]
) -> Dependencies | None:
    """Install a tool in a set-up run of its own. None if that fails, or failed earlier."""
    if env.installer.earlier_failure(command, inputs):
        return None
    try:
        return env.installer.install(command, inputs, export)
    except SetupFailed:
        return None


def what_it_lacks(output: str) -> str:
    """The line that tells of a program or a download which the sandbox does not have."""
    found = _LACKS_SOMETHING.search(output)
    return found[0].strip()[:200] if found else ""


def _json_object(content: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(content), dict):
            return parsed
    return {}
