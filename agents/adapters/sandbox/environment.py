"""A command's environment. It is built from nothing, so no secret has to be recognised."""

import sys
from collections.abc import Sequence
from pathlib import Path

_FIXED = {
    "CI": "true",
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "USER": "daedalus",
    "LOGNAME": "daedalus",
    "SHELL": "/bin/sh",  # Tools such as Node's glob start their commands with it.
    # No NO_COLOR: it fails the tests of terminal libraries. Colour is removed from the output.
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_CONFIG_NOSYSTEM": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_REQUIRE_VIRTUALENV": "true",  # Never the operator's own Python.
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "NPM_CONFIG_FUND": "false",
    "NPM_CONFIG_AUDIT": "false",
    # Yarn's shared cache would be in HOME, which does not outlive the set-up run.
    "YARN_ENABLE_GLOBAL_CACHE": "false",
}

# After set-up, installers should use what is there, and give up on the network at once.
OFFLINE = {
    "UV_NO_SYNC": "1",
    "PIP_RETRIES": "0",
    "NPM_CONFIG_FETCH_RETRIES": "0",
    "pnpm_config_verify_deps_before_run": "false",
}

# A file, not variables: those would override the identities that a repository's tests set.
GIT_CONFIG = "[user]\n\tname = Daedalus\n\temail = daedalus@localhost\n"


def base_environment(scratch: Path, search_path: Sequence[str | Path]) -> dict[str, str]:
    return {
        **_FIXED,
        "HOME": str(scratch / "home"),
        "TMPDIR": str(scratch / "tmp"),
        "PATH": ":".join(map(str, search_path)),
    }


def python_variables(virtualenv: Path) -> dict[str, str]:
    """Points pip, uv and Poetry at one virtual environment."""
    return {"VIRTUAL_ENV": str(virtualenv), "UV_PROJECT_ENVIRONMENT": str(virtualenv)}
