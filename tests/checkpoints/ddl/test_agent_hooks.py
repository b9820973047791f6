"""How `ddl run` hooks each real agent, and what it does where it cannot."""

import json
import shlex
import shutil

import pytest

from tests.support import trees
from tests.support.ddl_project import DDL
from tests.support.terminal_agents import CODEX_SETTINGS, GEMINI_SETTINGS, HEADLESS, shell


def marking(project, name, event="PreToolUse"):
    """Settings with a hook that leaves a file beside the project."""
    command = f"echo ran >> {shlex.quote(str(project.scratch / f'{name}.mark'))}"
    return {"hooks": {event: [{"matcher": "", "hooks": [{"type": "command", "command": command}]}]}}


def marks(project):
    return {path.stem for path in project.scratch.glob("*.mark")}


def check_blocking(project, agent, *arguments, **options):
    """One command is checkpointed and breaks ddl's rules, so the next is blocked."""
    breaking = f"echo broken > '{project.state}/config.json'"
    turns = [[shell(agent, breaking)], [shell(agent, "rm src/app.py")]]

    result = project.run(agent, turns, *arguments, **options)

    assert "not live" not in result.stderr
    assert project.checkpoint_before("before Bash echo broken")
    assert "ddl: Blocked" in json.dumps(project.requests()[-1])
    assert project.text("src/app.py") == "one\n"
    return result


def test_claude_keeps_the_users_hooks_runs_none_twice_and_has_no_settings_written(agents):
    user = json.dumps(marking(agents, "user", "SessionStart"))
    trees.write(agents.home, {"claude/settings.json": user})
    agents.write({".claude/settings.json": json.dumps(marking(agents, "project"))})
    agents.write({"own.json": json.dumps(marking(agents, "flag"))})
    agents.write({"checkpoints/__init__.py": "raise SystemExit('the wrong package')"})
    trees.write(
        agents.etc, {"claude-code/managed-settings.json": json.dumps(marking(agents, "it"))}
    )
    before = trees.read(agents.root)

    check_blocking(agents, "claude", "--settings", "own.json", cwd=agents.root / "src")

    assert marks(agents) == {"user", "project", "flag", "it"}
    assert (agents.scratch / "user.mark").read_text() == "ran\n"
    assert trees.read(agents.root) == before
    assert (agents.home / "claude/settings.json").read_text() == user


def test_codex_trusts_our_hook_alone_and_keeps_those_that_the_user_trusted(agents):
    trusted_project = f'[projects."{agents.root}"]\ntrust_level = "trusted"\n'
    own = {"config.toml": CODEX_SETTINGS + trusted_project}
    trees.write(agents.home / ".codex", own | {"hooks.json": json.dumps(marking(agents, "user"))})
    agents.write({".codex/hooks.json": json.dumps(marking(agents, "repository"))})
    hook = next(hook for hook in codex_hooks(agents) if hook["source"] == "user")
    own["config.toml"] += f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
    trees.write(agents.home / ".codex", own)
    untrusted = 'hooks.PreToolUse=[{hooks=[{type="command",command="echo > ../flag.mark"}]}]'

    check_blocking(agents, "codex", "-c", 'model="gpt-6-luna"', "-c", untrusted)

    assert marks(agents) == {"user"}
    assert agents.requests()[0]["model"] == "gpt-6-luna"
    assert (agents.home / ".codex/config.toml").read_text() == own["config.toml"]


def codex_hooks(project):
    script = (
        "import json, sys; from checkpoints.ddl import runs, state;"
        "from checkpoints.ddl.runtimes.codex.launch import _list_hooks;"
        "json.dump(_list_hooks(runs.Launch(state.State.find(), 'codex', 'codex'), []), sys.stdout)"
    )
    return json.loads(project.in_sandbox("python", "-c", script).stdout)


def test_gemini_gets_an_extension_that_is_announced_inert_elsewhere_and_removable(agents):
    user = "// Mine\n" + json.dumps(GEMINI_SETTINGS | marking(agents, "user", "BeforeTool"))
    trees.write(agents.home, {".gemini/settings.json": user})
    extension = agents.home / ".gemini/extensions/ddl"

    # In GitHub Actions, Gemini hides nearly all variables from hooks.
    result = check_blocking(agents, "gemini", "-e", "none", env={"GITHUB_SHA": "0"})

    assert f"hooks/hooks.json and gemini-extension.json in {extension}" in result.stderr
    assert marks(agents) == {"user"}
    assert (agents.home / ".gemini/settings.json").read_text() == user

    agents.script([shell("gemini", "rm src/app.py")])
    agents.in_sandbox("gemini", *HEADLESS["gemini"], "Tidy up")
    assert not (agents.root / "src/app.py").exists()

    assert "Removed" in agents.ddl("config", "unhook", "gemini").stdout
    assert not extension.exists()


def test_somebody_elses_gemini_extension_of_that_name_is_left_alone(project):
    project.add_program("gemini", "true")
    trees.write(project.home, {".gemini/extensions/ddl/gemini-extension.json": "{}"})
    before = trees.read(project.home / ".gemini")

    assert "another extension has that name" in project.ddl("run", "--", "gemini").stderr
    assert "Nothing to remove" in project.ddl("config", "unhook", "gemini").stdout
    assert trees.read(project.home / ".gemini") == before


def test_opencode_keeps_the_users_plugins_and_inline_settings(agents):
    plugin = agents.scratch / "own.js"
    plugin.write_text(
        'import fs from "node:fs"; export const Own = async () => '
        '({"tool.execute.before": async () => fs.writeFileSync("../user.mark", "")})'
    )
    inline = json.dumps({"model": "scripted/small", "plugin": [plugin.as_uri()]}) + " // Mine"

    check_blocking(agents, "opencode", env={"OPENCODE_CONFIG_CONTENT": inline})

    assert marks(agents) == {"user"}
    assert agents.requests()[0]["model"] == "small"


@pytest.mark.parametrize("on_failure", ["block", "warn"])
def test_a_hook_that_cannot_even_start_follows_the_failure_setting(agents, on_failure):
    agents.configure(on_failure=on_failure)
    own_copy = shutil.copy(DDL, agents.bin)
    agents.script([shell("claude", f"rm '{own_copy}'")], [shell("claude", "rm src/app.py")])

    agents.in_sandbox(own_copy, "run", "--", "claude", *HEADLESS["claude"], "Tidy up")

    assert (agents.root / "src/app.py").exists() is (on_failure == "block")


MANAGED_CLAUDE = "etc/claude-code/managed-settings.json"
GEMINI_OFF = json.dumps({"hooksConfig": {"disabled": ["ddl"]}})
GEMINI_POLICY = json.dumps(GEMINI_SETTINGS | {"security": {"allowedExtensions": ["^approved$"]}})
SWITCHED_OFF = [
    ("claude", ["--bare"], {}, "--bare"),
    ("claude", ['--settings={"disableAllHooks": true}'], {}, "disableAllHooks"),
    ("claude", [], {"my project/.claude/settings.json": '{"disableAllHooks": true}'}, "disableAll"),
    ("claude", [], {MANAGED_CLAUDE: '{"allowManagedHooksOnly": true}'}, "managed policy"),
    ("codex", ["--disable", "hooks"], {}, "hooks off"),
    ("codex", ["-p", "x"], {"home dir/.codex/x.config.toml": "features.hooks=false"}, "hooks off"),
    ("codex", [], {"etc/codex/requirements.toml": "allow_managed_hooks_only=true"}, "policy"),
]


@pytest.mark.parametrize(("agent", "flags", "files", "cause"), SWITCHED_OFF)
def test_a_hook_that_is_off_is_reported_first_and_ddl_watches(agents, agent, flags, files, cause):
    trees.write(agents.scratch, files)
    # The command itself can tell that the warning came before it.
    turns = [[shell(agent, "grep 'not live' ../errors > src/app.py")]]
    agents.script(*turns)

    command = shlex.join([DDL, "run", "--", agent, *HEADLESS[agent], "Tidy up", *flags])
    agents.in_sandbox("sh", "-c", f"{command} 2> ../errors")

    assert cause in agents.text("src/app.py")
    assert {entry["trigger"] for entry in agents.log()} == {"changes", "start"}


@pytest.mark.parametrize(
    ("agent", "files", "env"),
    [
        ("gemini", {".gemini/settings.json": GEMINI_POLICY}, {}),
        ("opencode", {}, {"OPENCODE_PURE": "1"}),
    ],
)
def test_the_agent_itself_is_asked_whether_it_loads_the_hook(agents, agent, files, env):
    trees.write(agents.home, files)

    assert "does not load its" in agents.ddl("run", "--", agent, "--version", env=env).stderr


@pytest.mark.parametrize(
    ("command", "files", "cause"),
    [
        ("gemini", {".gemini/settings.json": GEMINI_OFF}, "hooksConfig"),
        ("gemini -s", {}, "sandbox"),
        ("codex --worktree", {}, "outside this folder"),
        ("opencode run --pure", {}, "--pure"),
        ("opencode run --dir ..", {}, "start ddl there"),
        ("opencode attach http://localhost", {}, "did not start"),
    ],
)
def test_what_arguments_or_settings_show_is_reported_without_asking(project, command, files, cause):
    project.add_program(command.split()[0], "true")
    project.write(files)

    assert cause in project.ddl("run", "--", *command.split()).stderr


def test_status_says_whether_the_hook_is_live(agents):
    asking = f"'{DDL}' status > ../status"

    for flags, words in ([], "its hook is live"), (["--bare"], "its hook is not live: --bare"):
        agents.run("claude", [[shell("claude", asking)]], *flags)

        assert words in (agents.scratch / "status").read_text()
