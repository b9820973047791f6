"""The repository's pre-commit checks, on the files of the change, in the sandbox."""

import hashlib
import re
import shlex
from dataclasses import replace
from pathlib import Path

import yaml

from agents.evidence.commands import record_check, trial_of_change
from agents.harness.installer import SetupFailed
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Check
from agents.sandbox import Dependencies
from agents.workspace.overlays import read_blob

_CONFIG = ".pre-commit-config.yaml"
_SHOWN = "pre-commit run"
_INSTALL = (
    "{ pre-commit --version 2>/dev/null || pip install --quiet pre-commit; } && hash -r && "
    f'PRE_COMMIT_HOME="$VIRTUAL_ENV/hooks" pre-commit install-hooks --config .git/{_CONFIG}'
)
_NEEDS_NO_INSTALL = ("system", "script", "unsupported", "unsupported_script", "pygrep", "fail")
_FAILED_HOOK = re.compile(r"\.Failed\n- hook id: ")
_MISSING_PROGRAM = re.compile(r"\.Failed\n- hook id: (.+)\n(?:- .*\n)*\nExecutable `.+` not found")
_NOT_INSTALLED = "could not be installed (see Set-up in the timeline)"


def check_pre_commit(run: Run, workbench: Workbench) -> Check | None:
    """By the committed configuration: an agent's own gets no network and switches nothing off."""
    config = read_blob(workbench.clone, f"{run.cursor.parent}:{_CONFIG}")
    if config is None:
        return None
    kind, doubts = Check.Kind.PRE_COMMIT, {}
    installed = _install(run, workbench, config)
    if not installed and (reduced := _without_installs(config)):
        config, left_out = reduced
        installed = _install(run, workbench, config)
        doubts = {"unchecked": f"These pre-commit hooks {_NOT_INSTALLED}: {', '.join(left_out)}."}
    if not installed:
        doubts = {"unchecked": f"The pre-commit checks did not run, since they {_NOT_INSTALLED}."}
        outcome, finding = Check.Outcome.INCONCLUSIVE, "Not run."
        return record_check(run, kind, "", None, outcome=outcome, finding=finding, doubts=doubts)

    program = installed.virtualenv / "bin" / "pre-commit"
    command = (
        f"PRE_COMMIT_HOME={shlex.quote(str(installed.virtualenv / 'hooks'))} "
        f"{shlex.quote(str(program)) if program.exists() else program.name} "
        f"run --config .git/{_CONFIG} --show-diff-on-failure"
    )
    trial = trial_of_change(run, workbench, kind, command)
    ran = replace(trial, read_only=[installed.root], git_files={_CONFIG: config}).decide()
    missing = _MISSING_PROGRAM.findall(ran.output)
    if not missing or len(missing) < len(_FAILED_HOOK.findall(ran.output)):
        return record_check(run, kind, _SHOWN, ran, doubts=doubts)
    lacking = f"These pre-commit hooks lack their program in the sandbox: {', '.join(missing)}."
    doubts = {"unchecked": " ".join([*doubts.values(), lacking])}
    return record_check(run, kind, _SHOWN, ran, outcome=Check.Outcome.INCONCLUSIVE, doubts=doubts)


def _install(run: Run, workbench: Workbench, config: bytes) -> Dependencies | None:
    parent, inputs = run.cursor.parent, hashlib.sha256(config).hexdigest()

    def export(files: Path) -> None:
        workbench.workspace.write_export(parent, files, head=parent)
        (files / ".git" / _CONFIG).write_bytes(config)

    if workbench.installer.earlier_failure(_INSTALL, inputs):
        return None
    try:
        return workbench.installer.install(_INSTALL, inputs, export)
    except SetupFailed:
        return None


def _without_installs(config: bytes) -> tuple[bytes, list[str]] | None:
    """The configuration with only the hooks that need no network, and the others' names."""
    try:
        settings = yaml.safe_load(config)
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
