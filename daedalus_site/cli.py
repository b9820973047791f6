"""The `daedalus` command. Those that run an installation are Django's kind of command."""

import os
import sys

from agents.client import CLIENT_COMMANDS
from agents.faults import Fault
from agents.start_up import without_collecting

COMMANDS = {
    **CLIENT_COMMANDS,
    "up": "run everything: the web process, the workers and, if it is set up, the Telegram bot",
    "web": "run the web process alone",
    "worker": "run the workers alone",
    "telegram": "run the Telegram bot alone",
    "user": "create a user (user add NAME), or a link to reset a password (user reset NAME)",
    "token": "make an API token for a user",
    "inspect": "show what Daedalus finds out about a repository",
    "verify": "check that a commit is exactly what was approved",
    "eval": "measure agents on a suite of tasks (eval run), or build one (eval mine)",
    "export": "write trajectories and people's decisions as a data set",
    "doctor": "check the installation",
    "backup": "write the database and the stores to one file",
    "restore": "bring a new home up to the state of a backup",
    "gc": "free the workspaces and checkpoints of old tasks now",
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("--help", "-h", "help"):
        print(_usage())
    elif name == "--version":
        from importlib.metadata import version

        print(version("daedalus"))
    elif name not in COMMANDS:
        print(f"daedalus: there is no command {name!r}.\n\n{_usage()}", file=sys.stderr)
        sys.exit(2)
    else:
        try:
            _run(name, arguments)
        except Fault as error:
            sys.exit(f"daedalus: {error}")
        except KeyboardInterrupt:
            sys.exit(130)


def _run(name: str, arguments: list[str]) -> None:
    if name == "inspect":  # It needs no home, no database and no Django.
        from daedalus_site.inspection import inspect

        inspect(arguments)
        return
    if name in CLIENT_COMMANDS:
        from daedalus_site.client import run_client

        sys.exit(run_client(name, arguments, _set_up_django))

    _set_up_django()
    from django.core.management import CommandError, get_commands, load_command_class

    if name not in get_commands():
        sys.exit(f"daedalus: {name} belongs to a feature that is not in INSTALLED_APPS.")
    with without_collecting():
        command = load_command_class(get_commands()[name], name)
    parser = command.create_parser("daedalus", name)
    parser.called_from_command_line = True
    try:
        command.execute(**vars(parser.parse_args(arguments)))
    except CommandError as error:
        sys.exit(f"daedalus: {error}")


def _set_up_django() -> None:
    # Always overwritten: in a developer's shell, the variable names their own project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "daedalus_site.settings"
    with without_collecting():
        import django

        django.setup()


def _usage() -> str:
    listing = "\n".join(f"  {name:9}{purpose}" for name, purpose in COMMANDS.items())
    return f"usage: daedalus COMMAND [--help]\n\n{listing}"
