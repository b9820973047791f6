import pytest

from agents.adapters.context.git_hooks import Hook, find_hooks


@pytest.mark.parametrize(
    ("files", "package", "runs", "only_names"),
    [
        ({"web/.husky/pre-commit": "", ".husky/post-merge": ""}, {}, ["web/.husky/pre-commit"], []),
        ({"examples/.husky/pre-commit": "", "src/hooks/pre-commit": ""}, {}, [], []),
        ({".lefthook.toml": "[commit-msg.commands.a]"}, {}, ["lefthook run commit-msg"], []),
        ({"lefthook.yml": "# pre-commit:\nremotes:\n"}, {}, [], ["Lefthook's remotes"]),
        ({}, {"simple-git-hooks": {"pre-commit": "x"}}, ["simple-git-hooks pre-commit"], []),
        ({}, {"husky": {"hooks": {"commit-msg": "x"}}}, ["husky commit-msg"], []),
        ({}, {"husky": [], "gitHooks": {"pre-commit": 1}}, [], []),
        ({}, {"commitlint": {}, "devDependencies": {"@commitlint/cli": "1"}}, ["commitlint"], []),
        ({"captainhook.json": "", ".huskyrc": ""}, {}, [], ["captainhook.json", ".huskyrc"]),
    ],
)
def test_hooks_are_found_whichever_manager_has_them(files, package, runs, only_names):
    hooks = find_hooks(list(files), files.get, package)

    assert [hook.name for hook in hooks if hook.command] == runs
    assert [hook.name for hook in hooks if not hook.command] == only_names


def test_a_managers_own_switch_turns_its_hooks_off():
    hook = Hook(".husky/pre-commit", "pre-commit", "husky")

    assert hook.is_switched_off({"HUSKY": "0"})
    assert not hook.is_switched_off({"LEFTHOOK": "0", "SKIP": "other"})
