"""The hooks of the pre-commit framework, on the files of the change, in the sandbox."""

import hashlib
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from agents.adapters.context.git_hooks import MESSAGE_FILE, PRE_COMMIT_CONFIG
from agents.adapters.sandbox import Dependencies
from agents.flow.evidence.commands import command_on_change, record_check
from agents.flow.evidence.hook_runs import CommittedHooks, install_tool
from agents.flow.evidence.runs import CommandOnTree
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Check
from agents.text.yaml_limits import BoundedLoader

_CONFIG = PRE_COMMIT_CONFIG
_SHOWN = "pre-commit run"
_INSTALL = (
    "{ pre-commit --version 2>/dev/null || pip install --quiet pre-commit; } && hash -r && "
    f'PRE_COMMIT_HOME="$VIRTUAL_ENV/hooks" pre-commit install-hooks --config .git/{_CONFIG}'
)
_NEEDS_NO_INSTALL = ("system", "script", "unsupported", "unsupported_script", "pygrep", "fail")
# The usual message hooks name their stage in their own repositories, and not in the configuration.
_CHECKS_MESSAGES = re.compile(rb"commit-msg|commitizen|gitlint|commitlint|conventional-pre-commit")
_FAILED_HOOK = re.compile(r"\.Failed\n- hook id: ")
_MISSING_PROGRAM = re.compile(r"\.Failed\n- hook id: (.+)\n(?:- .*\n)*\nExecutable `.+` not found")
_NOT_INSTALLED = "could not be installed (see Set-up in the timeline)"


def check_pre_commit(
    step: StepContext, env: TaskEnvironment, hooks: CommittedHooks
) -> Check | None:
    """Run the committed configuration: an agent's edit must not switch hooks off or get network."""
    if not (config := hooks.read(_CONFIG)):
        return None
    kind = Check.Kind.PRE_COMMIT
    on_tree, left_out = _command(step, env, config, kind, "--show-diff-on-failure")
    if not on_tree:
        doubts = {"unchecked": f"The pre-commit checks did not run, since they {_NOT_INSTALLED}."}
        outcome, finding = Check.Outcome.INCONCLUSIVE, "Not run."
        return record_check(step, kind, "", None, outcome=outcome, finding=finding, doubts=doubts)

    ran = on_tree.decide()
    missing = _MISSING_PROGRAM.findall(ran.output)
    skipped = {name.strip() for name in hooks.variables.get("SKIP", "").split(",")}
    not_run = {
        _NOT_INSTALLED: left_out,
        "lack their program in the sandbox": missing,
        "are left out by SKIP": sorted(
            name for name in skipped if name and name.encode() in config
        ),
    }
    told = [
        f"These pre-commit hooks {why}: {', '.join(ids)}." for why, ids in not_run.items() if ids
    ]
    fields: dict[str, Any] = {"doubts": {"unchecked": " ".join(told)} if told else {}}
    if missing and len(missing) >= len(_FAILED_HOOK.findall(ran.output)):
        fields["outcome"] = Check.Outcome.INCONCLUSIVE
    return record_check(step, kind, _SHOWN, ran, **fields)


def message_command(
    step: StepContext, env: TaskEnvironment, hooks: CommittedHooks
) -> CommandOnTree | None:
    """The pre-commit command that checks messages. None if no such hook is installed."""
    if not _CHECKS_MESSAGES.search(config := hooks.read(_CONFIG)):
        return None
    options = f"--hook-stage commit-msg --commit-msg-filename {MESSAGE_FILE}"
    return _command(step, env, config, Check.Kind.COMMIT_MESSAGE, options)[0]


def _command(
    step: StepContext, env: TaskEnvironment, config: bytes, kind: Check.Kind, options: str
) -> tuple[CommandOnTree | None, list[str]]:
    """The pre-commit command, and the hooks that it leaves out since they are not installed."""
    left_out: list[str] = []
    installed = _install(step, env, config)
    if not installed and (reduced := _without_installs(config)):
        config, left_out = reduced
        installed = _install(step, env, config)
    if not installed:
        return None, []
    program = installed.virtualenv / "bin" / "pre-commit"
    command = (
        f"PRE_COMMIT_HOME={shlex.quote(str(installed.virtualenv / 'hooks'))} "
        f"{shlex.quote(str(program)) if program.exists() else program.name} "
        f"run --config .git/{_CONFIG} {options}"
    )
    on_tree = replace(command_on_change(step, env, kind, command), shown_as=_SHOWN)
    return replace(on_tree, read_only=[installed.root], git_files={_CONFIG: config}), left_out


def _install(step: StepContext, env: TaskEnvironment, config: bytes) -> Dependencies | None:
    approved = step.cursor.approved_commit

    def export(files: Path) -> None:
        env.workspace.write_export(approved, files, head=approved)
        (files / ".git" / _CONFIG).write_bytes(config)

    return install_tool(env, _INSTALL, hashlib.sha256(config).hexdigest(), export)


def _without_installs(config: bytes) -> tuple[bytes, list[str]] | None:
    """The configuration with only the hooks that need no network, and the others' names."""
    try:
        settings = yaml.load(config, BoundedLoader)
        kept, left_out = [], []
        for repo in settings["repos"]:
            for hook in repo["hooks"]:
                if repo["repo"] == "local" and hook["language"] in _NEEDS_NO_INSTALL:
                    kept.append(hook)
                elif isinstance(hook["id"], str):
                    left_out.append(hook["id"])
        reduced = yaml.safe_dump(settings | {"repos": [{"repo": "local", "hooks": kept}]})
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return None
    return (reduced.encode(), left_out) if kept and left_out else None
