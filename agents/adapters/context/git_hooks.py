"""Which git hooks a repository has, going by its files, and the command that runs each."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

PRE_COMMIT, COMMIT_MSG, PRE_PUSH = STAGES = ("pre-commit", "commit-msg", "pre-push")
MESSAGE_FILE = ".git/COMMIT_EDITMSG"
PRE_COMMIT_CONFIG = ".pre-commit-config.yaml"
# The keys of package.json that configure hooks.
PACKAGE_KEYS = ("husky", "simple-git-hooks", "gitHooks", "lint-staged", "nano-staged", "commitlint")

_FOLDER = r"(?:\.husky|\.cargo-husky/hooks|\.hooks|\.?git[-_]?hooks)"
_SCRIPT = re.compile(rf"(?:(?!(?:example|template|test|fixture)s?/)[\w.-]+/)?{_FOLDER}/[\w-]+")
_LEFTHOOK = re.compile(r"(?:\.|\.config/)?lefthook(?:-local)?\.(?:ya?ml|toml|jsonc?)")
_COMMITLINT = re.compile(r"(?:\.config/)?(?:\.?commitlintrc|commitlint\.config)(?:\.\w+)?")
# Managers that we do not run, by their settings.
_OTHER_MANAGERS = {
    "overcommit": r"\.overcommit\.yml",
    "captainhook": r"captainhook\.json",
    "grumphp": r"grumphp\.(?:dist\.)?ya?ml(?:\.dist)?",
    "hk": r"hk\.pkl",
    "prek": r"prek\.toml|\.pre-commit-config\.yml",
    "husky": r"\.huskyrc(?:\.\w+)?|husky\.config\.c?js",
    "rusty-hook": r"\.?rusty-hook\.toml",
    "simple-git-hooks": r"\.?simple-git-hooks\.\w+",
}
_SETTING = re.compile(
    "|".join(
        [
            rf"(?:.*/)?(?:{_FOLDER}|\.lefthook)/.*",
            r"(?:.*/)?(?:\.lintstagedrc|lint-staged\.config|\.?nano-staged|\.gitlint)(?:\.\w+)?",
            *(_LEFTHOOK.pattern, _COMMITLINT.pattern, *_OTHER_MANAGERS.values()),
        ]
    )
)
_SWITCHES = {"husky": "HUSKY", "lefthook": "LEFTHOOK"}


@dataclass(frozen=True)
class Hook:
    name: str  # As people see it.
    stage: str
    manager: str = ""
    command: str = ""  # Empty if we cannot run it.

    def is_switched_off(self, variables: Mapping[str, str]) -> bool:
        skipped = {name.strip() for name in variables.get("SKIP", "").split(",")}
        switch = variables.get(_SWITCHES.get(self.manager, ""))
        return self.name in skipped or switch in ("0", "false")


def is_hook_setting(path: str) -> bool:
    return bool(_SETTING.fullmatch(path))


def find_hooks(
    paths: Sequence[str], read: Callable[[str], str], package: Mapping[str, Any]
) -> list[Hook]:
    """The repository's hooks, except pre-commit's. `package` is the top package.json."""
    settings = list(filter(is_hook_setting, paths))
    hooks = [*_scripts(settings), *_lefthook(settings, read), *_in_package(package)]
    for manager, pattern in _OTHER_MANAGERS.items():
        hooks += [Hook(p, PRE_COMMIT, manager) for p in settings if re.fullmatch(pattern, p)]
    if "pre-commit" in package:
        hooks.append(Hook("pre-commit in package.json", PRE_COMMIT))
    # Many repositories run commitlint in CI alone.
    has_commitlint = any("commitlint" in name for name in _table(package, "devDependencies"))
    is_configured = "commitlint" in package or any(map(_COMMITLINT.fullmatch, settings))
    if has_commitlint and is_configured and not any(hook.stage == COMMIT_MSG for hook in hooks):
        hooks.append(Hook("commitlint", COMMIT_MSG, command=f"commitlint --edit {MESSAGE_FILE}"))
    return hooks


def _scripts(paths: Sequence[str]) -> Iterator[Hook]:
    for path in filter(_SCRIPT.fullmatch, paths):
        folder, stage = posixpath.split(path)
        if stage not in STAGES:
            continue
        script = f"./{path}{_argument(stage)}"
        if folder.endswith(".husky"):
            # Before version 9, a hook begins by reading a helper that git ignores.
            helper = f"mkdir -p ./{folder}/_ && : >./{folder}/_/husky.sh"
            shell = '"$(command -v bash || echo sh)" -e'
            yield Hook(path, stage, "husky", f"{helper} && {shell} {script}")
        else:
            yield Hook(
                path, stage, command=f"if [ -x ./{path} ]; then {script}; else sh {script}; fi"
            )


def _lefthook(paths: Sequence[str], read: Callable[[str], str]) -> Iterator[Hook]:
    text = "\n".join(map(read, filter(_LEFTHOOK.fullmatch, paths)))

    def has(key: str) -> bool:
        return bool(re.search(rf"^[\s\[{{\"']*{key}[\"']?\s*[:=.\]]", text, re.MULTILINE))

    for stage in STAGES:
        if has(stage) or (has("extends") and stage != PRE_PUSH):
            name = f"lefthook run {stage}"
            yield Hook(name, stage, "lefthook", name + _argument(stage))
    if has("remotes?"):
        yield Hook("Lefthook's remotes", PRE_COMMIT, "lefthook")


def _in_package(package: Mapping[str, Any]) -> Iterator[Hook]:
    for manager, commands in (
        ("husky", _table(_table(package, "husky"), "hooks")),
        ("simple-git-hooks", _table(package, "simple-git-hooks")),
        ("yorkie", _table(package, "gitHooks")),
    ):
        for stage in STAGES:
            if isinstance(line := commands.get(stage), str):
                told = f"HUSKY_GIT_PARAMS={MESSAGE_FILE} GIT_PARAMS={MESSAGE_FILE}"
                command = f"{told} sh -c {shlex.quote(line)} {stage}{_argument(stage)}"
                yield Hook(f"{manager} {stage}", stage, manager, command)


def _argument(stage: str) -> str:
    return f" {MESSAGE_FILE}" if stage == COMMIT_MSG else ""


def _table(holder: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return found if isinstance(found := holder.get(key), dict) else {}
