"""What tox would run. It cannot run itself in the sandbox, because it installs packages first."""

import re
import shlex

from agents.context.files import RepositoryFiles, Table, strings, table


def base_environment(files: RepositoryFiles) -> Table:
    return (
        table(files.ini("tox.ini"), "testenv")
        or table(files.ini("setup.cfg"), "testenv")
        or table(files.toml("tox.toml"), "env_run_base")
        or table(files.toml("pyproject.toml"), "tool", "tox", "env_run_base")
    )


def commands_of(environment: Table) -> list[list[str]]:
    """The words of those that need none of tox's substitutions."""
    listed = environment.get("commands")
    lines = strings(listed.replace("\\\n", " ")) if isinstance(listed, str) else []
    lines += [shlex.join(strings(words)) for words in listed] if isinstance(listed, list) else []
    commands = []
    for line in lines:
        line = re.split(r"\s#", line)[0]
        line = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line).replace("{envpython}", "python")
        line = re.sub(r"^(python -m )?coverage run( --?(?!m )\S+)*", "python", line)
        try:
            words = [word for word in shlex.split(line.replace("{toxinidir}", ".")) if word]
        except ValueError:
            continue
        if words and "{" not in "".join(words):
            commands.append(words)
    return commands


def django_settings(environment: Table) -> str | None:
    variables = environment.get("setenv") or environment.get("set_env")
    found = re.search(r"DJANGO_SETTINGS_MODULE'? *[=:] *'?([\w.]+)", str(variables))
    return found[1] if found else None
