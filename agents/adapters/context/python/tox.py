"""What tox would run. It cannot run itself in the sandbox, because it installs packages first."""

import re
import shlex

from agents.adapters.context.files import RepositoryFiles, Table, strings, table


def base_environment(files: RepositoryFiles) -> Table:
    return (
        table(files.ini("tox.ini"), "testenv")
        or table(files.ini("setup.cfg"), "testenv")
        or table(files.toml("tox.toml"), "env_run_base")
        or table(files.toml("pyproject.toml"), "tool", "tox", "env_run_base")
    )


def commands_of(environment: Table) -> list[list[str]]:
    """The words of each command in a tox environment that needs no substitution."""
    listed = environment.get("commands")
    lines = strings(listed.replace("\\\n", " ")) if isinstance(listed, str) else []
    lines += [shlex.join(strings(words)) for words in listed] if isinstance(listed, list) else []
    return [words for words in map(words_of, lines) if words]


def words_of(line: str) -> list[str]:
    """The words of a tox or CI command, without wrappers. Empty if it depends on a variable."""
    line = re.split(r"\s#", line)[0].strip()
    line = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line)
    line = re.sub(r"\{tox(?:inidir|_root)\}", ".", re.sub(r"\$\{\{[^{}]*\}\}", "{}", line))
    line = re.sub(r"^(?:uv|poetry|pdm|pipenv) run(?: --\S+)* ", "", line)
    line = re.sub(r"^(?:\{env_?python\}|python3[\d.]*)(?= )", "python", line)
    line = re.sub(r"^(python -m )?coverage run( --?(?!m )\S+)*", "python", line)
    line = re.sub(r"^python(?: -(?:[WX] ?\S+|[bIu]+))+", "python", line)
    try:
        words = [word for word in shlex.split(line) if word]
    except ValueError:
        return []
    # Such an option only says where reports go, as in --basetemp={envtmpdir}.
    words = [word for word in words if not re.match(r"--[\w-]+=.*[{$]", word)]
    return [] if re.search(r"[{$]", "".join(words)) else words


def django_settings(environment: Table) -> str | None:
    variables = environment.get("setenv") or environment.get("set_env")
    found = re.search(r"DJANGO_SETTINGS_MODULE'? *[=:] *'?([\w.]+)", str(variables))
    return found[1] if found else None
